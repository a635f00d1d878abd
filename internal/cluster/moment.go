package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
)

// Moment is a time as a user gives it: RFC 3339, or how long before the store's newest time.
// It is a flag's value, and the zero value is none.
type Moment struct {
	text string
	at   time.Time
	ago  time.Duration
}

// Set parses a moment.
func (m *Moment) Set(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		*m = Moment{text: text, at: at}
		return nil
	}
	ago, err := time.ParseDuration(text)
	if err != nil {
		return errors.New("give a time with its zone, such as 2026-03-01T09:30:00Z, or how long before the store's newest time, such as 30m")
	}
	*m = Moment{text: text, ago: ago.Abs()}
	return nil
}

func (m *Moment) String() string { return m.text }

// Type names the value in the help.
func (m *Moment) Type() string { return "time" }

// IsZero reports whether no moment was given.
func (m *Moment) IsZero() bool { return m.text == "" }

// Time places a moment by the store's clock.
func (t Times) Time(m Moment) (time.Time, error) {
	now, known := t.end()
	switch {
	case !known:
		return now, fault.Errorf("go by revisions; if the values are encrypted, give --encryption-provider-config",
			"no write in this store tells a time, so %s cannot be found", m.text)
	case m.at.IsZero():
		return now.Add(-m.ago), nil
	}
	return m.at.UTC(), nil
}

// Chosen is a revision that was picked by its time.
type Chosen struct {
	Revision int64
	Note     string // which it is, and how sure that is
}

// At returns the target at the last revision that was surely written by a moment.
func At(ctx context.Context, target Target, m Moment) (Target, error) {
	chosen, err := choose(ctx, target, m)
	target.Revision, target.Chosen, target.Flags = chosen.Revision, chosen, target.Flags.At(chosen.Revision)
	return target, err
}

// period is a part of a store's history with no gap in it.
type period struct {
	Times
	info source.Info
}

func readPeriod(ctx context.Context, target Target) (period, error) {
	return Read(ctx, target, func(c *Cluster) (period, error) {
		if c.NoBytes {
			return period{}, source.ErrOneState
		}
		chronicle, err := c.Chronicle(ctx, func(_ *Resource, value *decode.Value) decode.Stamps { return value.Stamps() })
		if err != nil {
			return period{}, err
		}
		info, err := c.View.Info(ctx)
		return period{chronicle.Times, info}, err
	})
}

func choose(ctx context.Context, target Target, m Moment) (Chosen, error) {
	p, err := readPeriod(ctx, target)
	if err != nil {
		return Chosen{}, err
	}
	moment, err := p.Time(m)
	if err != nil {
		return Chosen{}, err
	}
	for {
		if first, last, reached := p.Current(moment); reached {
			return p.describeChoice(first, last, moment), nil
		}
		target.Revision = p.info.BeforeGap
		if target.Revision == 0 {
			return Chosen{}, p.refuse(moment)
		}
		earlier, err := readPeriod(ctx, target)
		if err != nil {
			return Chosen{}, err
		}
		if end, known := earlier.end(); !known || !moment.Before(end) {
			return Chosen{}, fault.Errorf("choose another time; "+p.info.Reach(),
				"%s lies in a gap in this source's history, which goes on at about %s", moment.Format(time.RFC3339), p.start())
		}
		p = earlier
	}
}

func (p period) describeChoice(first, last int64, moment time.Time) Chosen {
	note := fmt.Sprintf("--at chose revision %d for %s", first, moment.Format(time.RFC3339))
	_, writtenBy := p.Bounds(first)
	switch now, _ := p.end(); {
	case writtenBy.IsZero() || writtenBy.After(moment):
		note += ": it is the oldest in this source, and may have been written later"
	case moment.After(now) && first == last:
		note += fmt.Sprintf(": it is the newest, and the store's clock ends at %s", now.Format(time.RFC3339))
	case first == last:
		note += ": the next write is stamped later"
	default:
		note += fmt.Sprintf(", the last that was surely written by then; "+
			"the writes up to revision %d have no time of their own, and may be earlier too", last)
	}
	return Chosen{first, note}
}

func (p period) start() string {
	start, _ := p.Bounds(max(p.Oldest, p.floor[0].revision))
	return start.Format(time.RFC3339)
}

func (p period) refuse(moment time.Time) error {
	hint := "choose a later time"
	if p.info.HistoryFrom() > 0 {
		hint += "; " + p.info.Reach()
	}
	return fault.Errorf(hint, "%s is before this source's history, which starts at about %s", moment.Format(time.RFC3339), p.start())
}
