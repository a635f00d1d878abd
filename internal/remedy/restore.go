package remedy

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
	"github.com/etcdscope/etcdscope/internal/report"
)

//go:embed apply.sh
var scriptFunctions string

// ScriptName is the script's name in its folder.
const ScriptName = "apply.sh"

// scriptManager is the field manager under which the script creates objects.
const scriptManager = "kubectl-etcdscope"

// batchSize keeps one call of kubectl, and the shell's search of its answer, small.
const batchSize = 100

// Script builds apply.sh and the files that it reads. Its steps run in the order of the calls.
// Stored text enters it only as quoted words, and file names are made here.
type Script struct {
	objects, steps []report.Command
	files          []File
}

// File is a document that the script reads, to be written as YAML.
type File struct {
	Path    string
	Content any // unstructured
}

// Handle is an object that a script knows.
type Handle struct {
	number, stem string
	// File is the path of its manifest.
	File string
}

// Add declares an object that the script may create. crd is nil for a built-in one.
func (s *Script) Add(manifest map[string]any, crd *Handle) *Handle {
	return s.declare("manifests", manifest, crd)
}

// Mention declares an object that the script only looks up.
func (s *Script) Mention(apiVersion, kind, namespace, name string, crd *Handle) *Handle {
	var stub unstructured.Unstructured
	stub.SetAPIVersion(apiVersion)
	stub.SetKind(kind)
	stub.SetNamespace(namespace)
	stub.SetName(name)
	return s.declare("lookups", stub.Object, crd)
}

var notInFileName = regexp.MustCompile(`[^a-z0-9.-]+`)

func (s *Script) declare(folder string, manifest map[string]any, crd *Handle) *Handle {
	const longestName = 120
	u, number := unstructured.Unstructured{Object: manifest}, len(s.objects)+1
	name := notInFileName.ReplaceAllString(strings.ToLower(u.GetKind()+"-"+u.GetName()), "_")
	h := &Handle{number: strconv.Itoa(number), stem: fmt.Sprintf("%04d-%.*s", number, longestName, name)}
	h.File = s.file(folder, h, "", manifest)
	line := command.New("object", h.number, identity(u), h.File)
	if crd != nil {
		line = line.With(crd.number)
	}
	s.objects = append(s.objects, line)
	return h
}

// identity is what the script's template prints for an object.
func identity(u unstructured.Unstructured) string {
	apiVersion := strings.ReplaceAll(url.QueryEscape(u.GetAPIVersion()), "%2F", "/")
	return apiVersion + " " + url.QueryEscape(u.GetKind()) + " " + escapedPath(u.GetNamespace(), u.GetName())
}

func escapedPath(namespace, name string) string {
	return report.ObjectName{Namespace: url.QueryEscape(namespace), Name: url.QueryEscape(name)}.Path()
}

func (s *Script) file(folder string, h *Handle, suffix string, content any) string {
	path := folder + "/" + h.stem + suffix + ".yaml"
	s.files = append(s.files, File{path, content})
	return path
}

func (s *Script) call(function string, args ...string) {
	s.steps = append(s.steps, command.New(function, args...))
}

func numbers(handles []*Handle) (numbers []string) {
	for _, h := range handles {
		numbers = append(numbers, h.number)
	}
	return numbers
}

func (s *Script) inBatches(function string, handles []*Handle) {
	for batch := range slices.Chunk(handles, batchSize) {
		s.call(function, numbers(batch)...)
	}
}

// CheckCluster stops the script in a cluster whose namespace kube-system has another UID. It is the first step.
func (s *Script) CheckCluster(uid string) { s.call("check_cluster", uid) }

// Warn prints our own words, and repeats them at the end.
func (s *Script) Warn(message string) { s.call("warn", message) }

// Begin names the steps that follow.
func (s *Script) Begin(step string) { s.call("begin", step) }

// Look finds out which of the objects exist. A CRD must be looked up, or created, before its objects.
func (s *Script) Look(handles ...*Handle) { s.inBatches("look", handles) }

// Need stops the script if a CRD that was looked up is missing.
func (s *Script) Need(crd *Handle, objects []*Handle) {
	s.call("need", append([]string{crd.number}, numbers(objects)...)...)
}

// Create creates those of the objects that do not exist.
func (s *Script) Create(handles ...*Handle) { s.inBatches("create", handles) }

// Establish waits for CRDs.
func (s *Script) Establish(crds ...*Handle) { s.inBatches("establish", crds) }

// RestoreStatus sets the status of an object, if the script created it.
func (s *Script) RestoreStatus(h *Handle, status map[string]any) {
	s.call("restore", h.number, "status", s.file("patches", h, ".status", map[string]any{"status": status}), "--subresource=status")
}

// RestoreManagers sets the managedFields of an object, if the script created it.
func (s *Script) RestoreManagers(h *Handle, managers []any) {
	// An entry from an earlier recovery would look as if the patch had failed.
	managers = slices.DeleteFunc(slices.Clone(managers), func(item any) bool {
		entry, _ := item.(map[string]any)
		return entry["manager"] == scriptManager
	})
	s.call("restore", h.number, "managedFields", s.file("patches", h, ".managers", map[string]any{"metadata": map[string]any{"managedFields": managers}}))
}

// RestoreDefaultAccount gives the ServiceAccount "default" its settings, if the script created its namespace.
func (s *Script) RestoreDefaultAccount(account, namespace *Handle) {
	s.call("default_account", account.number, namespace.number)
}

// Owner is an ownerReference, and the object that it now means. The reference's UID is not used.
type Owner struct {
	Handle    *Handle
	Reference metav1.OwnerReference
}

// Link gives an object its owners, if the script created it.
func (s *Script) Link(h *Handle, owners []Owner) {
	args := []string{h.number}
	for _, owner := range owners {
		r := owner.Reference
		fields := map[string]any{"apiVersion": r.APIVersion, "kind": r.Kind, "name": r.Name}
		if r.Controller != nil {
			fields["controller"] = *r.Controller
		}
		if r.BlockOwnerDeletion != nil {
			fields["blockOwnerDeletion"] = *r.BlockOwnerDeletion
		}
		members := compactJSON(fields)
		args = append(args, owner.Handle.number, members[1:len(members)-1])
	}
	s.call("link", args...)
}

// Binding is a claim and the volume that it had.
type Binding struct {
	Claim, Volume           *Handle
	Namespace, Name, OldUID string // of the claim
	VolumeName              string
	Policy                  string // empty if the source lacks the volume
	// Disk is set if no other volume may have it when this one is created again.
	Disk Disk
	// EmptyClaim is the manifest to use where the volume cannot be had.
	EmptyClaim map[string]any
}

// Disk is the storage behind a CSI volume. It is zero for any other volume.
type Disk struct{ Driver, Handle string }

// CheckVolume decides whether a claim gets its old volume, a new one, or stops the script. Both must have been looked up.
func (s *Script) CheckVolume(b Binding) {
	s.call("check_volume", b.Claim.number, b.Volume.number, escapedPath(b.Namespace, b.Name), cmp.Or(url.QueryEscape(b.OldUID), "unknown"),
		cmp.Or(b.Policy, "unknown"), url.QueryEscape(b.VolumeName), s.file("alternatives", b.Claim, ".empty", b.EmptyClaim),
		escapedPath(b.Disk.Driver, b.Disk.Handle))
}

// CheckReserved stops the script if a volume that was looked up is free for any claim.
func (s *Script) CheckReserved(volume *Handle) { s.call("check_reserved", volume.number) }

// Rebind frees a volume from the old claim's UID, and keeps it reserved for that name.
func (s *Script) Rebind(b Binding) {
	test := func(field, value string) map[string]any {
		return map[string]any{"op": "test", "path": "/spec/claimRef/" + field, "value": value}
	}
	reserved := map[string]any{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": b.Namespace, "name": b.Name}
	patch := []any{
		test("namespace", b.Namespace), test("name", b.Name), test("uid", b.OldUID),
		map[string]any{"op": "replace", "path": "/spec/claimRef", "value": reserved},
	}
	s.call("rebind", b.Claim.number, b.Volume.number, s.file("patches", b.Claim, ".volume", patch))
}

// Files returns what the script reads.
func (s *Script) Files() []File { return s.files }

// Text returns the script.
func (s *Script) Text() []byte {
	text := []byte(scriptFunctions + "\n# The objects.\n")
	for _, line := range s.objects {
		text = fmt.Appendln(text, line)
	}
	text = append(text, "\n# The plan.\n"...)
	for _, line := range s.steps {
		text = fmt.Appendln(text, line)
	}
	return append(text, "finish\n"...)
}

// RunScript returns the steps that run the script in a folder.
func RunScript(folder string) []report.Step {
	path := filepath.Join(folder, ScriptName)
	if strings.HasPrefix(path, "-") || strings.HasPrefix(path, "+") {
		path = "./" + path
	}
	run := command.New("sh", path)
	return []report.Step{
		{Why: "Read the manifests. Edit or delete any of them. Then see what would happen:", Command: run.With("--dry-run")},
		{Why: "Create what is missing. It overwrites nothing, and can be run again:", Command: run},
	}
}
