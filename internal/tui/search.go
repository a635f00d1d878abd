package tui

import (
	"context"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/etcdscope/etcdscope/internal/analysis/listing"
	"github.com/etcdscope/etcdscope/internal/render"
	"github.com/etcdscope/etcdscope/internal/report"
)

// The starts of a filter that reads the objects' values.
const byLabels, byContents = "-l", "-g"

// splitSearch returns how a query reads the values, or "" if it does not, and what for.
func splitSearch(query string) (how, text string) {
	how, text, _ = strings.Cut(query, " ")
	if how == byLabels || how == byContents {
		return how, strings.TrimSpace(text)
	}
	// As in k9s, a selector needs no space before it. Without "=" it is a word, such as the end of "-lock".
	if selector, ok := strings.CutPrefix(query, byLabels); ok && strings.Contains(how, "=") {
		return byLabels, selector
	}
	return "", ""
}

// search tests the rows for "-l SELECTOR" or "-g TEXT". note says what it could not do.
func (o *objectRows) search(ctx context.Context, query string) (matches func(row int) bool, note line) {
	how, text := splitSearch(query)
	var filter listing.Filter
	var found listing.Found
	var err error
	switch {
	case text == "":
		return func(int) bool { return true }, nil
	case how == byLabels:
		filter.Selector, err = labels.Parse(text)
	default:
		filter.Grep, err = regexp.Compile("(?i)" + regexp.QuoteMeta(text))
	}
	if err == nil {
		found, err = listing.Search(ctx, o.cluster, o.prefixes(), filter)
	}
	if err != nil {
		return func(int) bool { return false }, toned(render.Bad, "not searched: "+oneLine(err))
	}
	return func(row int) bool { return found[string(o.at(row).Key)] == listing.Match }, o.unjudgedNote(found)
}

// prefixes cover the keys of all rows.
func (o *objectRows) prefixes() (prefixes []string) {
	resources := o.resources()
	if o.namespace == "" && len(resources) > 1 {
		return []string{o.cluster.Scope()}
	}
	for _, resource := range resources {
		prefixes = append(prefixes, resource.FolderOf(o.namespace))
	}
	return prefixes
}

func (o *objectRows) unjudgedNote(found listing.Found) line {
	var count listing.Unjudged
	for row := range o.positions {
		count.Count(found[string(o.at(row).Key)])
	}
	var unread, masked string
	if count.Unread > 0 {
		unread = report.Count(count.Unread, "object") + " could not be read, and might match too"
	}
	if count.Masked > 0 {
		masked = "the hidden values of " + report.Count(count.Masked, "object") + " were not searched"
	}
	return dotted(render.Warn.Of(unread), render.Warn.Of(masked))
}
