package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/remedy"
	"github.com/etcdscope/etcdscope/internal/report"
)

// emptyClaim returns a claim that asks for a new volume.
func emptyClaim(claim unstructured.Unstructured) map[string]any {
	empty := claim.DeepCopy().Object
	unstructured.RemoveNestedField(empty, "spec", "volumeName")
	for _, annotation := range []string{"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner"} {
		unstructured.RemoveNestedField(empty, "metadata", "annotations", annotation)
	}
	return empty
}

// volumeIndex has the volumes of one state.
type volumeIndex struct {
	all     []*item
	byName  map[string]*item
	byClaim map[string]*item // by the claim's UID
	byDisk  map[remedy.Disk][]*item
}

func indexVolumes(all []*item) volumeIndex {
	index := volumeIndex{all, map[string]*item{}, map[string]*item{}, map[remedy.Disk][]*item{}}
	for _, volume := range all {
		index.byName[volume.Name] = volume
		if uid := volume.text("spec", "claimRef", "uid"); uid != "" {
			index.byClaim[uid] = volume
		}
		if disk := diskOf(volume); disk.Handle != "" {
			index.byDisk[disk] = append(index.byDisk[disk], volume)
		}
	}
	return index
}

func diskOf(volume *item) remedy.Disk {
	return remedy.Disk{Driver: volume.text("spec", "csi", "driver"), Handle: volume.text("spec", "csi", "volumeHandle")}
}

// bind pairs each claim that comes back with its old volume, and says what to expect of it.
func (p *planner) bind(ctx context.Context) (bindings []remedy.Binding, err error) {
	system, err := p.now(ctx, p.past.Named(namespaces), "", metav1.NamespaceSystem)
	if err != nil {
		return nil, err
	}
	otherCluster := system != nil && string(system.stored.GetUID()) != p.clusterUID()
	var old []*item
	for _, entry := range p.past.under(p.past.Named(volumes).Folder) {
		old = append(old, p.past.open(entry))
	}
	newer, err := p.allNow(ctx, volumes)
	if err != nil {
		return nil, err
	}
	then, now := indexVolumes(old), indexVolumes(newer)
	for _, claim := range p.chosen {
		name, uid := claim.text("spec", "volumeName"), string(claim.stored.GetUID())
		// A backup, or a salvaged value, may be from before the claim was bound.
		if volume := cmp.Or(then.byClaim[uid], now.byClaim[uid]); name == "" && volume != nil {
			name = volume.Name
		}
		if claim.Resource != claims || claim.recreation == nil || name == "" {
			continue
		}
		if p.ToNamespace != "" {
			p.summary.Volumes = append(p.summary.Volumes, report.RecoveredVolume{
				Claim: claim.ObjectName, Volume: name, AtRisk: true, Outlook: "the copy gets a new, EMPTY volume, because the old one stays with the original",
			})
			p.originals = append(p.originals, p.script.Mention("v1", "PersistentVolume", "", name, nil))
			continue
		}
		set(claim.recreation.Manifest.Object, name, "spec", "volumeName")
		b := remedy.Binding{
			Claim: claim.handle, Namespace: claim.Namespace, Name: claim.Name, OldUID: uid, VolumeName: name, EmptyClaim: emptyClaim(claim.recreation.Manifest),
		}
		p.declareVolume(&b, then)
		bindings, p.summary.Volumes = append(bindings, b), append(p.summary.Volumes, outlook(claim, b, now, otherCluster))
	}
	p.warnOfStrandedVolumes(now)
	return bindings, nil
}

// warnOfStrandedVolumes finds data whose claim is newer than the source, or was lost from it.
func (p *planner) warnOfStrandedVolumes(now volumeIndex) {
	for _, volume := range now.all {
		namespace, name := volume.text("spec", "claimRef", "namespace"), volume.text("spec", "claimRef", "name")
		claim := p.byUID[types.UID(volume.text("spec", "claimRef", "uid"))]
		if p.ToNamespace == "" && slices.Contains(p.wholeNamespaces(), namespace) && volume.text("status", "phase") == string(corev1.VolumeReleased) && claim == nil {
			p.warn(volume.ObjectName, fmt.Sprintf("it has the data of a claim %s/%s that is not in the plan; a claim of that name does NOT get it", namespace, name))
		}
	}
}

// declareVolume sets no policy where the source has no volume that the script could create for this claim.
func (p *planner) declareVolume(b *remedy.Binding, then volumeIndex) {
	if volume := then.byName[b.VolumeName]; volume != nil && volume.text("spec", "claimRef", "uid") == b.OldUID {
		if r, err := volume.object.Recreate(); err == nil && unfit(volume, r) == "" {
			retain(r)
			b.Volume, b.Policy = p.script.Add(r.Manifest.Object, nil), volume.text("spec", "persistentVolumeReclaimPolicy")
			// Several volumes may share a file system on purpose.
			if disk := diskOf(volume); len(then.byDisk[disk]) == 1 {
				b.Disk = disk
			}
			return
		}
	}
	b.Volume = p.script.Mention("v1", "PersistentVolume", "", b.VolumeName, nil)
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
	case now.object.Err != nil || now.object.Hidden():
		v.Outlook = "the volume exists, and cannot be read here; the claim gets it if it still names the old claim"
	case now.text("spec", "claimRef", "name") == "":
		v.Outlook = "the volume names no claim, so any claim could take it; apply.sh stops until its spec.claimRef has a claim's namespace and name"
	case !namesClaim(now, b):
		v.Outlook = "the volume no longer names the old claim, and is not touched; apply.sh stops unless it is given --empty-volumes"
	case now.text("spec", "persistentVolumeReclaimPolicy") != string(corev1.PersistentVolumeReclaimRetain):
		v.Outlook = fmt.Sprintf("its policy was %s, so the DATA IS LOST if the claim's deletion went through; the claim gets the volume if that still exists, and otherwise a new, empty one",
			now.text("spec", "persistentVolumeReclaimPolicy"))
	default:
		v.AtRisk, v.Outlook = false, "the claim gets its old volume back, if that still names the old claim"
	}
	return v
}

func namesClaim(volume *item, b remedy.Binding) bool {
	uid := volume.text("spec", "claimRef", "uid")
	return volume.text("spec", "claimRef", "namespace") == b.Namespace && volume.text("spec", "claimRef", "name") == b.Name && (uid == "" || uid == b.OldUID)
}
