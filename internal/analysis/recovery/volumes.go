package recovery

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
)

// volumeOf returns the name of a claim's volume, and "" for any other object.
func volumeOf(it *item) string {
	if it.Resource != claims {
		return ""
	}
	return it.text("spec", "volumeName")
}

// volume is what a plan needs to know of a PersistentVolume.
type volume struct {
	*item
	claimNamespace, claimName, claimUID string
	policy, phase                       string
	disk                                remedy.Disk
	unread                              bool
	// again is set for the volume of a claim in the plan, if the script can create it.
	again    *script.Name
	manifest script.Written
}

func readVolume(it *item) *volume {
	return &volume{
		item:           it,
		claimNamespace: it.text("spec", "claimRef", "namespace"),
		claimName:      it.text("spec", "claimRef", "name"),
		claimUID:       it.text("spec", "claimRef", "uid"),
		policy:         it.text("spec", "persistentVolumeReclaimPolicy"),
		phase:          it.text("status", "phase"),
		disk:           remedy.Disk{Driver: it.text("spec", "csi", "driver"), Handle: it.text("spec", "csi", "volumeHandle")},
		unread:         it.object().Err != nil || it.object().Hidden(),
	}
}

// readOldVolume also writes the manifest that a claim may need, while the volume is decoded.
func (p *planner) readOldVolume(it *item) *volume {
	v := readVolume(it)
	if p.byUID[types.UID(v.claimUID)] == nil && v.claimUID != "" {
		return v
	}
	if r, err := it.object().Recreate(); err == nil && unfit(it, r) == "" {
		retain(r)
		if text, err := p.written(r.Manifest.Object); err == nil {
			v.again, v.manifest = new(script.NameOf(r.Manifest.Object)), text
		}
	}
	return v
}

// volumeIndex has the volumes of one state.
type volumeIndex struct {
	all     []*volume
	byName  map[string]*volume
	byClaim map[string]*volume // by the claim's UID
	byDisk  map[remedy.Disk][]*volume
}

// indexVolumes reads only those that differ from the ones in another index.
func indexVolumes(items []*item, other volumeIndex, read func(*item) *volume) volumeIndex {
	index := volumeIndex{nil, map[string]*volume{}, map[string]*volume{}, map[remedy.Disk][]*volume{}}
	for _, it := range items {
		v := other.byName[it.Name]
		if v == nil || v.key != it.key || v.unread || !bytes.Equal(v.entry.Value, it.entry.Value) {
			v = read(it)
		}
		index.all, index.byName[v.Name] = append(index.all, v), v
		if v.claimUID != "" {
			index.byClaim[v.claimUID] = v
		}
		if v.disk.Handle != "" {
			index.byDisk[v.disk] = append(index.byDisk[v.disk], v)
		}
	}
	return index
}

// bind pairs each claim that comes back with its old volume, and says what to expect of it.
func (p *planner) bind(ctx context.Context) (bindings []remedy.Binding, err error) {
	system, err := p.now(ctx, p.past.Named(namespaces), "", metav1.NamespaceSystem)
	if err != nil {
		return nil, err
	}
	otherCluster := system != nil && string(system.stored().GetUID()) != p.clusterUID()
	var old []*item
	for _, entry := range p.past.under(p.past.Named(volumes).Folder) {
		old = append(old, p.past.open(entry))
	}
	newer, err := p.allNow(ctx, volumes)
	if err != nil {
		return nil, err
	}
	then := indexVolumes(old, volumeIndex{}, p.readOldVolume)
	now := indexVolumes(newer, then, readVolume)
	for _, claim := range p.chosen {
		if claim.Resource != claims || claim.comeback == nil {
			continue
		}
		name, uid := claim.comeback.volume, string(claim.uid())
		// A backup, or a salvaged value, may be from before the claim was bound.
		if volume := cmp.Or(then.byClaim[uid], now.byClaim[uid]); name == "" && volume != nil {
			name = volume.Name
		}
		if name == "" {
			continue
		}
		if p.ToNamespace != "" {
			p.summary.Volumes = append(p.summary.Volumes, report.RecoveredVolume{
				Claim: claim.ObjectName, Volume: name, AtRisk: true, Outlook: "the copy gets a new, EMPTY volume, because the old one stays with the original",
			})
			p.losses = append(p.losses, "a claim of the copy gets a new, EMPTY volume")
			p.originals = append(p.originals, p.mentionVolume(name))
			continue
		}
		claim.comeback.volume = name
		b := remedy.Binding{Claim: claim.handle, Namespace: claim.Namespace, Name: claim.Name, OldUID: uid, VolumeName: name}
		p.declareVolume(&b, then)
		bindings, p.summary.Volumes = append(bindings, b), append(p.summary.Volumes, outlook(claim, b, now, otherCluster))
	}
	p.warnOfStrandedVolumes(now)
	return bindings, nil
}

// warnOfStrandedVolumes finds data whose claim is newer than the source, or was lost from it.
func (p *planner) warnOfStrandedVolumes(now volumeIndex) {
	for _, volume := range now.all {
		namespace, name := volume.claimNamespace, volume.claimName
		claim := p.byUID[types.UID(volume.claimUID)]
		if p.ToNamespace == "" && slices.Contains(p.wholeNamespaces(), namespace) && volume.phase == string(corev1.VolumeReleased) && claim == nil {
			p.warn(volume.ObjectName, fmt.Sprintf("it has the data of a claim %s/%s that is not in the plan; a claim of that name does NOT get it", namespace, name))
			p.losses = append(p.losses, "a volume has the data of a claim that this plan lacks")
		}
	}
}

// declareVolume sets no policy where the source has no volume that the script could create for this claim.
func (p *planner) declareVolume(b *remedy.Binding, then volumeIndex) {
	volume := then.byName[b.VolumeName]
	if volume == nil || volume.claimUID != b.OldUID || volume.again == nil {
		b.Volume = p.mentionVolume(b.VolumeName)
		return
	}
	b.Volume, b.Policy = p.script.AddLater(*volume.again, func() any { return volume.manifest }, nil), volume.policy
	// Several volumes may share a file system on purpose.
	if len(then.byDisk[volume.disk]) == 1 {
		b.Disk = volume.disk
	}
}

func (p *planner) mentionVolume(name string) *script.Object {
	return p.script.Mention(script.Name{APIVersion: "v1", Kind: "PersistentVolume", Name: name}, nil)
}

// retain protects the disk of a volume that is created again. It may be another cluster's too, and a second mistake must not delete it.
func retain(volume *object.Recreation) {
	set(volume.Manifest.Object, string(corev1.PersistentVolumeReclaimRetain), "spec", "persistentVolumeReclaimPolicy")
}

// outlook judges by the newest state known. The script looks again when it runs.
func outlook(claim *item, b remedy.Binding, latest volumeIndex, otherCluster bool) report.RecoveredVolume {
	now := latest.byName[b.VolumeName]
	v := report.RecoveredVolume{Claim: claim.ObjectName, Volume: b.VolumeName, Policy: b.Policy, AtRisk: true}
	gone, retained := now == nil || now.deleting(), b.Policy == string(corev1.PersistentVolumeReclaimRetain)
	switch {
	case now == nil && len(latest.byDisk[b.Disk]) > 0:
		v.Outlook = fmt.Sprintf("the volume is GONE, and volume %s now has its disk; apply.sh does not give that to a second claim, and may stop", latest.byDisk[b.Disk][0].Name)
	case gone && otherCluster:
		v.Outlook = "the present state is another cluster, which lacks the volume; apply.sh stops unless it is given --create-volumes or --empty-volumes"
	case b.Policy == "" && gone:
		v.Outlook = "the volume is GONE, and the source has no copy of it; apply.sh stops unless it finds the volume, or is given --empty-volumes"
	case gone && retained:
		v.Outlook = "the volume is GONE, but its policy was Retain, so its disk should exist; apply.sh creates the volume again"
	case gone:
		v.Outlook = fmt.Sprintf("the volume is GONE and its policy was %s, so the DATA IS LOST unless the disk has a backup; the claim gets a new, empty volume", b.Policy)
	case now.unread:
		v.Outlook = "the volume exists, and cannot be read here; the claim gets it if it still names the old claim"
	case now.claimName == "":
		v.Outlook = "the volume names no claim, so any claim could take it; apply.sh stops until its spec.claimRef has a claim's namespace and name"
	case !namesClaim(now, b):
		v.Outlook = "the volume no longer names the old claim, and is not touched; apply.sh stops unless it is given --empty-volumes"
	case now.policy != string(corev1.PersistentVolumeReclaimRetain):
		v.Outlook = fmt.Sprintf("its policy was %s, so the DATA IS LOST if the claim's deletion went through; the claim gets the volume if that still exists, and otherwise a new, empty one",
			now.policy)
	default:
		v.AtRisk, v.Outlook = false, "the claim gets its old volume back, if that still names the old claim"
	}
	return v
}

func namesClaim(v *volume, b remedy.Binding) bool {
	return v.claimNamespace == b.Namespace && v.claimName == b.Name && (v.claimUID == "" || v.claimUID == b.OldUID)
}
