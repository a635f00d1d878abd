package serve

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"path"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"

	"github.com/etcdscope/etcdscope/internal/builtin"
	"github.com/etcdscope/etcdscope/internal/catalog"
)

// describe answers the paths that tell about the API itself.
func (st *state) describe(w http.ResponseWriter, r *http.Request) {
	switch asked := strings.TrimSuffix(r.URL.Path, "/"); {
	case asked == "/version":
		responsewriters.WriteRawJSON(http.StatusOK, st.version(), w)
	case asked == "/healthz" || asked == "/livez" || asked == "/readyz":
		fmt.Fprint(w, "ok")
	case strings.HasPrefix(asked, "/openapi/"):
		st.openAPI.serve(w, r, asked)
	case st.discovery()[asked] != nil:
		st.discovery()[asked].ServeHTTP(w, r)
	default:
		fail(w, r, errNoPath)
	}
}

// version is the oldest release that the cluster can be of. Its build tells that this is no real server.
func (st *state) version() version.Info {
	release := cmp.Or(st.cluster.Release().From, catalog.Newest)
	return version.Info{
		Major: "1", Minor: strconv.Itoa(int(release)), GitVersion: fmt.Sprintf("v%s.0+etcdscope", release),
		GoVersion: goruntime.Version(), Compiler: goruntime.Compiler, Platform: goruntime.GOOS + "/" + goruntime.GOARCH,
	}
}

// prefixOf returns a version's path, without the first slash.
func prefixOf(gv kubeschema.GroupVersion) string {
	if gv.Group == "" {
		return path.Join("api", gv.Version)
	}
	return path.Join("apis", gv.Group, gv.Version)
}

// newDiscovery returns a handler for each path of discovery. /api and /apis have both the plain and the aggregated form.
func (st *state) newDiscovery() map[string]http.Handler {
	resources, pages := st.resourceLists(), map[string]http.Handler{}
	core, groups := aggregated.NewResourceManager("api"), aggregated.NewResourceManager("apis")
	coreVersions, groupList := &metav1.APIVersions{}, &metav1.APIGroupList{}
	for _, gv := range slices.SortedFunc(maps.Keys(resources), byPriority) {
		pages["/"+prefixOf(gv)] = page(&metav1.APIResourceList{GroupVersion: gv.String(), APIResources: resources[gv]})
		manager := groups
		if gv.Group == "" {
			manager, coreVersions.Versions = core, append(coreVersions.Versions, gv.Version)
		} else {
			addVersion(groupList, gv)
		}
		// It fails only for a subresource without its resource.
		described, _ := endpoints.ConvertGroupVersionIntoToDiscovery(resources[gv])
		manager.AddGroupVersion(gv.Group, apidiscoveryv2.APIVersionDiscovery{Version: gv.Version, Resources: described, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent})
		manager.SetGroupVersionPriority(metav1.GroupVersion(gv), groupPriority(gv.Group), 1)
	}
	for _, group := range groupList.Groups {
		pages["/apis/"+group.Name] = page(&group)
	}
	pages["/api"] = aggregated.WrapAggregatedDiscoveryToHandler(page(coreVersions), core, nil)
	pages["/apis"] = aggregated.WrapAggregatedDiscoveryToHandler(page(groupList), groups, nil)
	return pages
}

func (st *state) resourceLists() map[kubeschema.GroupVersion][]metav1.APIResource {
	lists := map[kubeschema.GroupVersion][]metav1.APIResource{}
	for gv, served := range st.versions {
		for _, e := range served {
			lists[gv] = append(lists[gv], e.APIResource)
			if e.hasStatus {
				lists[gv] = append(lists[gv], metav1.APIResource{Name: e.Name + "/status", Kind: e.Kind, Namespaced: e.Namespaced, Verbs: []string{"get"}})
			}
		}
	}
	for _, r := range reviews {
		gv := kubeschema.GroupVersion{Group: r.group, Version: "v1"}
		lists[gv] = append(lists[gv], metav1.APIResource{Name: r.plural, SingularName: strings.ToLower(r.kind), Kind: r.kind, Namespaced: r.namespaced, Verbs: []string{"create"}})
	}
	return lists
}

// addVersion takes the versions in order, so a group's first is its preferred one.
func addVersion(list *metav1.APIGroupList, gv kubeschema.GroupVersion) {
	named := metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version}
	if len(list.Groups) == 0 || list.Groups[len(list.Groups)-1].Name != gv.Group {
		list.Groups = append(list.Groups, metav1.APIGroup{Name: gv.Group, PreferredVersion: named})
	}
	group := &list.Groups[len(list.Groups)-1]
	group.Versions = append(group.Versions, named)
}

// groupPriority decides which resource kubectl takes for a name that two groups have.
func groupPriority(group string) int {
	switch {
	case !builtin.Scheme().IsGroupRegistered(group):
		return 1
	case group == "extensions":
		return 2
	}
	return 3
}

func byPriority(a, b kubeschema.GroupVersion) int {
	return cmp.Or(cmp.Compare(groupPriority(b.Group), groupPriority(a.Group)), cmp.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
}

func page(content runtime.Object) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Writing sets the kind, so each request needs its own copy.
		responsewriters.WriteObjectNegotiated(codecs(), negotiation.DefaultEndpointRestrictions, kubeschema.GroupVersion{}, w, r, http.StatusOK, content.DeepCopyObject(), false)
	})
}
