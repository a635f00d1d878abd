package tui

import (
	"context"
	"regexp"
	"strings"

	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The starts of a filter that reads the objects' values.
const byLabels, byContents = "-l", "-g"

// splitSearch returns how a query reads the values, or "" if it does not, and what for.
func splitSearch(typed string) (how, text string) {
	how, text, _ = strings.Cut(typed, " ")
	if how == byLabels || how == byContents {
		return how, strings.TrimSpace(text)
	}
	// As in k9s, a selector needs no space before it. Without "=" it is a word, such as the end of "-lock".
	if selector, ok := strings.CutPrefix(typed, byLabels); ok && strings.Contains(how, "=") {
		return byLabels, selector
	}
	return "", ""
}

// search tests the rows for "-l SELECTOR" or "-g TEXT". note says what it could not do.
func (o *objectRows) search(ctx context.Context, typed string) (matches func(row int) bool, note line) {
	how, text := splitSearch(typed)
	selection := o.selection()
	var found query.Found
	var err error
	switch {
	case text == "":
		return func(int) bool { return true }, nil
	case how == byLabels:
		selection.Filter, err = query.ParseFilter(text, "", "")
	default:
		selection.Filter, err = query.ParseFilter("", "", "(?i)"+regexp.QuoteMeta(text))
	}
	if err == nil {
		found, err = query.Search(ctx, o.cluster, selection)
	}
	if err != nil {
		return func(int) bool { return false }, toned(render.Bad, "not searched: "+oneLine(err))
	}
	return func(row int) bool { return found[string(o.at(row).Key)] == query.Match }, o.unjudgedNote(found)
}

// selection covers the keys of all rows.
func (o *objectRows) selection() query.Selection {
	if resources := o.resources(); o.namespace != "" || len(resources) == 1 {
		return query.Of(o.namespace, resources...)
	}
	return query.Selection{}
}

func (o *objectRows) unjudgedNote(found query.Found) line {
	count := map[query.Verdict]int{}
	for row := range o.positions {
		count[found[string(o.at(row).Key)]]++
	}
	var unread, masked string
	if count[query.Unread] > 0 {
		unread = report.Count(count[query.Unread], "object") + " could not be read, and might match too"
	}
	if count[query.Masked] > 0 {
		masked = "the hidden values of " + report.Count(count[query.Masked], "object") + " were not searched"
	}
	return dotted(render.Warn.Of(unread), render.Warn.Of(masked))
}
