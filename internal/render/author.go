package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/etcdscope/etcdscope/internal/report"
)

// bypasses repeats the writes that went around the API server, with the reasons.
func (t *Text) bypasses(changes report.Moments) {
	const most = 10
	count, unaudited := 0, false
	for m := range changes.All {
		if !m.Bypassed() {
			continue
		}
		if count++; count == 1 {
			t.Heading(Bad, "WRITES THAT SEEM TO HAVE GONE AROUND THE API SERVER")
		}
		if unaudited = unaudited || m.Unaudited; count <= most {
			t.Hang(Span{}, 2, Plain.Of(fmt.Sprintf("%d %s: %s", m.Revision, MomentSubject(m), bypassReasons(m.Author))))
		}
	}
	if count > most {
		t.Line(Plain.Of(fmt.Sprintf("  and %d more", count-most)))
	}
	if unaudited {
		t.Hang(Span{}, 2, Faint.Of("An event is also missing if the audit policy leaves it out, or if it is in another API server's log."))
	}
}

func bypassReasons(a report.Author) string {
	if a.Unaudited {
		return strings.TrimSuffix("the audit log has no event for it; "+a.Foreign, "; ")
	}
	return a.Foreign
}

// BypassNote is empty for a write that came through the API server.
func BypassNote(a report.Author) string {
	if !a.Bypassed() {
		return ""
	}
	return "it seems to have gone around the API server: " + bypassReasons(a)
}

func (t *Text) auditLog(log *report.AuditLog) {
	if log != nil {
		t.Line()
		t.Hang(Span{}, 0, Plain.Of(AuditLogReach(*log)))
	}
}

// AuditLogReach says which time a log covers, and on how many writes it cannot speak.
func AuditLogReach(log report.AuditLog) string {
	words := fmt.Sprintf("the audit log has %s, from %s to %s",
		report.Count(log.Events, "event"), log.From.Format(time.RFC3339), log.To.Format(time.RFC3339))
	if log.Silent > 0 {
		words += fmt.Sprintf("; it lacks the time or the resource of %s, whose user is not known", report.Count(log.Silent, "write"))
	}
	return words
}

// By names the user of a write and its manager, as far as they are known.
func By(a report.Author, manager string) string {
	if a.User == "" {
		return manager
	}
	by := a.User
	if a.Uncertain {
		by = "probably " + by
	}
	if a.As != "" {
		by += " as " + a.As
	}
	if manager != "" {
		by += " using " + manager
	}
	return by
}
