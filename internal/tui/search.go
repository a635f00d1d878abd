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

func readsValues(query string) bool {
	first, _, _ := strings.Cut(query, " ")
	return first == byLabels || first == byContents
}

// search tests the rows for "-l SELECTOR" or "-g TEXT". note says what it could not do.
func (o *objectRows) search(ctx context.Context, query string) (matches func(row int) bool, note line) {
	how, text, _ := strings.Cut(query, " ")
	var filter listing.Filter
	var found listing.Found
	var err error
	switch text = strings.TrimSpace(text); {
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
	return func(row int) bool { return found[string(o.at(row).Key)] == listing.Match }, o.unreadNote(found)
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

func (o *objectRows) unreadNote(found listing.Found) line {
	count := 0
	for row := range o.positions {
		if found[string(o.at(row).Key)] == listing.Unread {
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return toned(render.Warn, report.Count(count, "object")+" could not be read (sealed or damaged), and might match too")
}
