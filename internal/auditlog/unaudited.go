package auditlog

import (
	"slices"
	"time"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/source"
)

// markRest judges the writes that have no request.
func (j *joiner) markRest(c *cluster.Cluster) {
	cascades, last := query.NewCascades(c), map[string]int{}
	for i, w := range j.Writes {
		if needsRequest(c, w, cascades.Next(w)) && j.matches[i].request == nil && !j.matches[i].silent {
			covered := j.covers(w) && (j.hasServersOwn || !j.isServersOwn(w))
			j.matches[i] = match{unaudited: covered, silent: !covered}
		}
		if before, ok := last[w.Key]; ok {
			j.doubt(before, i)
			j.doubt(i, before)
		}
		last[w.Key] = i
	}
}

// needsRequest is false for what the API server does with no request: Events expire, and a CRD's objects go with it.
func needsRequest(c *cluster.Cluster, w cluster.Write, cascade *query.Deletion) bool {
	if !goesThroughAPI(w) || w.Deleted && w.Resource.Name == "events" {
		return false
	}
	withCRD := cascade != nil && cascade.Key == c.Named(cluster.CRDResource).Key("", w.Resource.Name)
	return !withCRD || !w.Deleted && !w.Terminates
}

// doubt marks a write's request as uncertain if it may as well have made the key's unaudited write beside it.
func (j *joiner) doubt(matched, unaudited int) {
	m, w, other := &j.matches[matched], j.Writes[matched], j.Writes[unaudited]
	if m.request != nil && j.matches[unaudited].unaudited && other.Foreign == 0 && (other.Stamped || !w.Stamped) {
		m.uncertain = m.uncertain || m.request.mayHaveMade(other) && m.request.meets(j.window(other))
	}
}

// covers reports whether a write's request would have to be in the log.
func (j *joiner) covers(w cluster.Write) bool {
	window := j.window(w)
	if !j.recorded[w.Resource.Name] || w.Origin.Doubts&(source.RevisionGuessed|source.MaybeNeverStored) != 0 {
		return false
	}
	// Stamps are whole seconds.
	inLog := slices.ContainsFunc(j.spans, func(s span) bool { return s.widened(time.Second).holds(window) })
	return inLog && !slices.ContainsFunc(j.holes, window.widened(slack).meets)
}

// keptByServer are the plurals that an API server writes as its own client at any time.
var keptByServer = []string{
	"customresourcedefinitions", "apiservices", "ipaddresses", "servicecidrs", "endpoints", "endpointslices", "leases",
	"flowschemas", "prioritylevelconfigurations", "resourcequotas", "poddisruptionbudgets",
}

// startUp is how long an API server takes to write its default roles and the like.
const startUp = 10 * time.Second

// isStart recognises what an API server creates as it starts.
func isStart(w cluster.Write) bool {
	if !w.Created || w.Resource == nil || w.Foreign != 0 {
		return false
	}
	return w.Resource.Name == "masterleases" || targetOf(w) == target{resource: "namespaces", name: "kube-system"}
}

// isServersOwn recognises the API server's requests to itself, which many policies leave out.
// The manager's name is not enough, since a forger would claim just that.
func (j *joiner) isServersOwn(w cluster.Write) bool {
	named := w.Writer != nil && w.Writer.Name == "kube-apiserver"
	if slices.Contains(keptByServer, w.Resource.Plural) {
		return w.Foreign == 0 && (named || w.Writer == nil)
	}
	return named && slices.ContainsFunc(j.starts, j.window(w).meets)
}
