package report

import "unicode/utf8"

const (
	excerptContext = 24  // bytes that are kept on each side of a change
	excerptChange  = 400 // a longer change keeps its start and its end
	cutMark        = "…"
)

// Short cuts long values down to the part that changed, with a little of what is around it.
func (f FieldChange) Short() FieldChange {
	before, after, shorter := 0, 0, min(len(f.Old), len(f.New))
	for before < shorter && f.Old[before] == f.New[before] {
		before++
	}
	for before+after < shorter && f.Old[len(f.Old)-1-after] == f.New[len(f.New)-1-after] {
		after++
	}
	f.Old, f.New = excerpt(f.Old, before, after), excerpt(f.New, before, after)
	return f
}

// excerpt shortens a value whose first and last bytes, so many of each, did not change.
func excerpt(value string, before, after int) string {
	start, end := 0, len(value)
	var lead, trail string
	if before > 2*excerptContext {
		start, lead = runeStart(value, before-excerptContext), cutMark
	}
	if after > 2*excerptContext {
		end, trail = runeStart(value, end-after+excerptContext), cutMark
	}
	if len(value)-before-after <= excerptChange {
		return lead + value[start:end] + trail
	}
	head, tail := runeStart(value, before+excerptChange*3/4), runeStart(value, len(value)-after-excerptChange/4)
	return lead + value[start:head] + cutMark + value[tail:end] + trail
}

func runeStart(text string, at int) int {
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
