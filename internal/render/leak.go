package render

import (
	"fmt"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// Leak writes the Secrets to rotate, every one. Only wide lists all the others too.
func (t *Text) Leak(doc report.Leak, wide bool) {
	(&diffView{Text: t, doc: report.Diff{Before: doc.Before, After: doc.After}}).sources()
	section := func(state report.LeakState, tone Tone, title string) int {
		secrets := where(doc.Secrets, func(s report.LeakedSecret) bool { return s.State == state })
		if len(secrets) > 0 {
			t.Heading(tone, title)
		}
		for i, secret := range secrets {
			if i == report.MaxKeys && !wide && state != report.LeakSame {
				t.Line(Faint.Of(fmt.Sprintf("  and %d more; -o wide lists all", len(secrets)-i)))
				break
			}
			line := []Span{Plain.Of("  " + secret.Namespace + "/" + secret.Name)}
			if secret.Fields != nil {
				line = append(line, Faint.Of("  "+strings.Join(secret.Fields, ", ")))
			}
			t.Line(line...)
		}
		return len(secrets)
	}
	same := section(report.LeakSame, Bad, "TO ROTATE: STILL THE SAME VALUES")
	section(report.LeakUnread, Warn, "CANNOT TELL")
	section(report.LeakDeleted, Warn, "DELETED: REVOKE THEIR VALUES WHERE THEY WERE ISSUED")
	section(report.LeakRotated, Good, "ROTATED")
	verdict := []string{"no Secret that was read holds a leaked value"}
	if same > 0 {
		verdict[0] = report.Count(same, "Secret") + " to rotate"
	}
	if doc.Namespace != "" {
		verdict[0] += " in namespace " + doc.Namespace
	}
	t.Line()
	t.gateResult(doc.Result, strings.Join(append(verdict, doc.Coverage.Sentences()...), "; "))
}
