package tui

import (
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// originColumn says where each salvaged record was found. A question mark stands for its doubts.
func originColumn(salvage func(row int) report.Salvage) column {
	return column{title: "origin", cell: func(row int) line {
		if s := salvage(row); len(s.Doubts) > 0 {
			return toned(caution, s.Origin+"?")
		}
		return plain(salvage(row).Origin)
	}}
}

// salvageDetail spells out the origin and the doubts. An ordinary record has none.
func salvageDetail(s report.Salvage, width int) []line {
	if note := render.SalvageNote(s); note != "" {
		return toned(caution, note).wrap(width, true)
	}
	return nil
}
