package access

import (
	"fmt"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/etcdscope/etcdscope/internal/report"
)

// constrainedPrefix starts the verbs of constrained impersonation, which is on from Kubernetes 1.36.
// The API server asks for them in the group authentication.k8s.io, whatever the resource.
const constrainedPrefix = "impersonate:"

var impersonated = []string{"users", "groups", "uids", "userextras", "serviceaccounts", "nodes"}

// constrainedForms has, for each resource of the verb impersonate, the constrained questions that give the same identity.
var constrainedForms = map[string][]struct{ mode, resource string }{
	"users":           {{"user-info", "users"}, {"arbitrary-node", "nodes"}, {"associated-node", "nodes"}},
	"nodes":           {{"arbitrary-node", "nodes"}, {"associated-node", "nodes"}},
	"groups":          {{"user-info", "groups"}},
	"uids":            {{"user-info", "uids"}},
	"userextras":      {{"user-info", "userextras"}},
	"serviceaccounts": {{"serviceaccount", "serviceaccounts"}},
}

// constrainedNote names the further subjects that may impersonate under a constraint.
func (q *inquiry) constrainedNote(asked question, listed []report.Grant) string {
	if asked.Verb != "impersonate" {
		return ""
	}
	known := sets.New[report.Named]()
	for _, grant := range listed {
		known.Insert(grant.Subject)
	}
	var found []string
	for _, form := range constrainedForms[asked.Resource] {
		constrained, subjects := asked, sets.New[string]()
		constrained.Verb, constrained.Group, constrained.Resource = constrainedPrefix+form.mode, authenticationv1.GroupName, form.resource
		if form.resource == "nodes" {
			constrained.Name = strings.TrimPrefix(asked.Name, "system:node:")
		}
		for _, grant := range q.allGrants(constrained) {
			if !known.Has(grant.Subject) {
				subjects.Insert(grant.Subject.String())
			}
		}
		if subjects.Len() > 0 {
			found = append(found, fmt.Sprintf("%s (ask for %s %s)", report.Some(sets.List(subjects), report.MaxKeys), constrained.Verb, form.resource))
		}
	}
	if found == nil {
		return ""
	}
	return "from Kubernetes 1.36 these may impersonate too, for the requests that their impersonate-on: verbs allow: " + strings.Join(found, "; ")
}
