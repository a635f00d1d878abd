package recovery

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

// bind pairs each claim that comes back with its old volume, and says what to expect of it.
func (p *planner) bind(ctx context.Context) (bindings []remedy.Binding, err error) {
	system, err := lookUp(ctx, p.latest, p.latest.Named(namespaces).Key("", metav1.NamespaceSystem))
	if err != nil {
		return nil, err
	}
	otherCluster := system != nil && string(system.stored.GetUID()) != p.clusterUID()
	for _, claim := range p.chosen {
		name := claim.text("spec", "volumeName")
		if claim.Resource != claims || claim.recreation == nil || name == "" {
			continue
		}
		if p.ToNamespace != "" {
			p.summary.Volumes = append(p.summary.Volumes, report.RecoveredVolume{
				Claim: claim.ObjectName, Volume: name, AtRisk: true, Outlook: "the copy gets a new, EMPTY volume, because the old one stays with the original",
			})
			continue
		}
		b := remedy.Binding{
			Claim: claim.handle, Namespace: claim.Namespace, Name: claim.Name, OldUID: string(claim.stored.GetUID()),
			VolumeName: name, EmptyClaim: emptyClaim(claim.recreation.Manifest),
		}
		b.Volume, b.Policy = p.declareVolume(b)
		now, err := lookUp(ctx, p.latest, p.latest.Named(volumes).Key("", name))
		if err != nil {
			return nil, err
		}
		bindings, p.summary.Volumes = append(bindings, b), append(p.summary.Volumes, outlook(claim, b, now, otherCluster))
	}
	return bindings, nil
}

// declareVolume returns no policy where the source has no volume that the script could create for this claim.
func (p *planner) declareVolume(b remedy.Binding) (_ *remedy.Handle, policy string) {
	if volume := p.past.find(volumes, "", b.VolumeName); volume != nil && volume.text("spec", "claimRef", "uid") == b.OldUID {
		if r, err := volume.object.Recreate(); err == nil && unfit(volume, r) == "" {
			// The disk may be another cluster's too, and a second mistake must not delete it.
			set(r.Manifest.Object, string(corev1.PersistentVolumeReclaimRetain), "spec", "persistentVolumeReclaimPolicy")
			return p.script.Add(r.Manifest.Object, nil), volume.text("spec", "persistentVolumeReclaimPolicy")
		}
	}
	return p.script.Mention("v1", "PersistentVolume", "", b.VolumeName, nil), ""
}

// outlook judges by the newest state known. The script looks again when it runs.
func outlook(claim *item, b remedy.Binding, now *item, otherCluster bool) report.RecoveredVolume {
	v := report.RecoveredVolume{Claim: claim.ObjectName, Volume: b.VolumeName, Policy: b.Policy, AtRisk: true}
	gone, retained := now == nil || now.stored.GetDeletionTimestamp() != nil, b.Policy == string(corev1.PersistentVolumeReclaimRetain)
	switch {
	case gone && otherCluster:
		v.Outlook = "the present state is another cluster, which lacks the volume; apply.sh stops unless it is given --create-volumes or --empty-volumes"
	case b.Policy == "" && gone:
		v.Outlook = "the volume is GONE, and the source has no copy of it; apply.sh stops unless it finds the volume, or is given --empty-volumes"
	case gone && retained:
		v.Outlook = "the volume is GONE, but its policy was Retain, so its disk should exist; apply.sh creates the volume again"
	case gone:
		v.Outlook = fmt.Sprintf("the volume is GONE and its policy was %s, so the DATA IS LOST unless the disk has a backup; the claim gets a new, empty volume", b.Policy)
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
