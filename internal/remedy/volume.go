package remedy

import (
	"cmp"
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/etcdscope/etcdscope/internal/remedy/script"
)

var (
	createVolumes = script.Option{Flag: "--create-volumes", Help: "create the PersistentVolumes that are gone: their disks exist, and nothing uses them"}
	emptyVolumes  = script.Option{Flag: "--empty-volumes", Help: "give a claim a new, empty volume where it cannot have its old one"}
)

// bindingDetail prints "NAMESPACE/NAME UID" of a volume's claim, and the name of a claim's volume.
const bindingDetail = `{{if eq .kind "PersistentVolume"}}` +
	`{{with .spec.claimRef}}{{urlquery .namespace}}/{{urlquery .name}} {{with .uid}}{{urlquery .}}{{end}}{{end}}` +
	`{{else if eq .kind "PersistentVolumeClaim"}}{{with .spec.volumeName}}{{urlquery .}}{{end}}{{end}}`

// disksTemplate prints each CSI disk, and the volume that has it.
const disksTemplate = `go-template={{range $v := .items}}{{with .spec.csi}}` +
	`{{urlquery .driver}}/{{urlquery .volumeHandle}} {{urlquery $v.metadata.name}}{{"\n"}}{{end}}{{end}}`

// Binding is a claim and the volume that it had.
type Binding struct {
	Claim, Volume           *script.Object
	Namespace, Name, OldUID string // of the claim
	VolumeName              string
	Policy                  string // empty if the source lacks the volume
	// Disk is set if no other volume may have it when this one is created again.
	Disk Disk
}

// ClaimPlacement has the fields that tie a claim to its volume. Without them it asks for a new one.
var ClaimPlacement = [][]string{
	{"spec", "volumeName"},
	{"metadata", "annotations", "volume.kubernetes.io/selected-node"},
	{"metadata", "annotations", "volume.kubernetes.io/storage-provisioner"},
	{"metadata", "annotations", "volume.beta.kubernetes.io/storage-provisioner"},
}

func withoutPlacement() script.JSON {
	patch := object{}
	for _, path := range ClaimPlacement {
		_ = unstructured.SetNestedField(patch, nil, path...) // each parent is a map
	}
	return script.JSON(compactJSON(patch))
}

// Disk is the storage behind a CSI volume. It is zero for any other volume.
type Disk struct{ Driver, Handle string }

// CheckVolumes decides, before any change, whether each claim gets its old volume, a new one, or stops the script.
// All must have been looked up.
func CheckVolumes(s *script.Script, bindings []Binding) script.Step {
	var survey script.Step
	var checks []script.Step
	for _, b := range bindings {
		if b.Disk.Handle != "" {
			survey = script.Survey("get", "persistentvolumes", "-o", disksTemplate)
		}
		checks = append(checks, b.check(s))
	}
	return script.Steps(survey, script.Steps(checks...))
}

// volumeCheck is a Binding as the routine that checks it sees it: its texts and objects are variables.
type volumeCheck struct {
	claim, volume                            *script.Object
	claimName, oldUID                        string
	volumeName, volumeFile, policyName, disk string

	// The routine is written anew for each combination of these.
	policy  string
	hasDisk bool
}

func (b Binding) check(s *script.Script) script.Step {
	var a script.Arguments
	c := volumeCheck{
		claim:      a.Object("claim", b.Claim),
		claimName:  a.Text("claim_name", script.Escape(b.Namespace, b.Name)),
		oldUID:     a.Text("old_uid", cmp.Or(url.QueryEscape(b.OldUID), "unknown")),
		volume:     a.Object("volume", b.Volume),
		volumeName: a.Text("volume_name", url.QueryEscape(b.VolumeName)),
		volumeFile: a.Text("volume_file", b.Volume.File),
		policy:     b.Policy,
		hasDisk:    b.Disk.Handle != "",
	}
	routine := "check_volume_" + cmp.Or(map[string]string{"": "unknown", "Retain": "retain", "Delete": "delete"}[b.Policy], "other")
	if b.Policy != "Retain" {
		c.policyName = a.Text("policy", cmp.Or(url.QueryEscape(b.Policy), "unknown"))
	}
	if c.hasDisk {
		routine, c.disk = routine+"_and_disk", a.Text("disk", script.Escape(b.Disk.Driver, b.Disk.Handle))
	}
	return s.Call(routine, a, func() script.Step {
		return script.Steps(c.decide(), script.If(script.Not(script.Noted(c.volume, "needed")), script.Omit(c.volume)))
	})
}

// decide never touches a volume that does not name the old claim.
func (c volumeCheck) decide() script.Step {
	claim, volume, name := c.claim, c.volume, c.claimName+" "
	namesOldClaim, sameCluster := script.Shows(volume, name+c.oldUID), script.Not(script.OtherCluster())
	empty := script.Steps(script.Warn(claim.ID+" gets a new, EMPTY volume, because it cannot have "+volume.ID), script.Alter(claim, withoutPlacement()))
	cannotBind := func(why, flags string) script.Step {
		return script.First(
			script.When(script.Exists(claim), script.Warn(claim.ID+" exists, and may not get its old volume: "+why)),
			script.When(script.Given(emptyVolumes), empty),
			script.Otherwise(script.Stop(why+". Nothing was changed. See "+flags+"--empty-volumes in --help, or delete the manifest of "+claim.ID)),
		)
	}
	// Each run says so, since the first may be cut off before its list of warnings.
	atRisk := script.If(script.Known(c.policy != "Retain"), script.Mark(volume, "rebound"),
		script.Warn("the policy of "+volume.ID+" was "+c.policyName+", so check that its data is still there"))
	mayCreate := script.All(script.Known(c.policy != ""), script.Not(script.Exists(volume)),
		script.Any(script.Given(createVolumes), script.All(script.Known(c.policy == "Retain"), sameCluster)))
	// Through two volumes, two claims would write to one disk.
	diskTaken := script.All(script.Known(c.hasDisk), script.Surveyed(c.disk))
	return script.First(
		script.When(script.Not(script.Kept(claim))),
		script.When(script.Deleting(claim), script.Stop(claim.ID+" is still being deleted. Nothing was changed. "+
			"Check that the policy of volume "+c.volumeName+" is Retain, and run this again when the claim is gone")),
		script.When(script.All(script.Exists(claim), script.Not(script.Shows(claim, c.volumeName))),
			script.Warn(claim.ID+" exists WITHOUT its old volume. Neither it nor "+volume.ID+" is touched")),
		script.When(script.All(script.HasUID(claim, c.oldUID), namesOldClaim)),
		script.When(script.Not(script.Kept(volume)), cannotBind(c.volumeFile+" is deleted", "")),
		script.When(script.Alive(volume), script.First(
			script.When(namesOldClaim, script.Note(volume, "rebind"), atRisk),
			script.When(script.Shows(volume, ""), script.If(script.Not(script.Exists(claim)), CheckReserved(volume))),
			script.When(script.Any(script.Shows(volume, name), script.ShowsUID(volume, name, claim)),
				script.If(script.Marked(volume, "rebound"), atRisk)),
			script.Otherwise(cannotBind(volume.ID+" no longer names the old "+claim.ID, "")),
		)),
		script.When(script.Exists(claim), script.Warn(claim.ID+" exists, and "+volume.ID+" is gone")),
		script.When(script.All(mayCreate, diskTaken), cannotBind(volume.ID+" is gone, and volume "+script.Found+" now has its disk", "")),
		script.When(mayCreate, script.Note(volume, "needed")),
		script.When(script.All(script.Known(c.policy == "Delete"), sameCluster), empty),
		script.When(script.Deleting(volume), cannotBind(volume.ID+" of "+claim.ID+" is still being deleted", "")),
		script.Otherwise(cannotBind(volume.ID+" of "+claim.ID+" is not in this cluster", "--create-volumes and ")),
	)
}

// CheckReserved stops the script if a volume that was looked up is free. A claim that asks for an empty one could be bound to it.
func CheckReserved(volume *script.Object) script.Step {
	return script.If(script.All(script.Alive(volume), script.Shows(volume, "")),
		script.Stop(volume.ID+" names no claim, so any new claim could take its data. Nothing was changed. "+
			"Set namespace and name in its spec.claimRef, to the claim that is to have it"))
}

// Rebind frees a volume from the old claim's UID, and keeps it reserved for that name. The patch tests once more that it names the old claim.
func (b Binding) Rebind(s *script.Script) script.Step {
	reserved := object{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": b.Namespace, "name": b.Name}
	patch := compactJSON([]operation{
		test("/spec/claimRef/namespace", b.Namespace), test("/spec/claimRef/name", b.Name), test("/spec/claimRef/uid", b.OldUID),
		replace("/spec/claimRef", reserved),
	})
	return script.If(script.Noted(b.Volume, "rebind"), s.Patch(b.Volume, script.Patch{What: "reserve for its claim", Body: script.JSON(patch)}))
}
