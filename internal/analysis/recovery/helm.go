package recovery

import (
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
)

func isRelease(it *item) bool {
	return (it.Resource == secrets || it.Resource == configMaps) && strings.HasPrefix(it.Name, "sh.helm.release.")
}

// releaseStatus returns "" for anything but a Helm release.
func releaseStatus(it *item) string {
	if !isRelease(it) {
		return ""
	}
	return it.text("metadata", "labels", "status")
}

// uninstallBegan returns the revision at which helm marked a release, before it deleted the first object, or 0.
// The records are those of one key, and end with its deletion.
func (p *planner) uninstallBegan(records []cluster.Entry) (began int64) {
	for i := len(records) - 2; i >= 0 && strings.HasPrefix(releaseStatus(p.past.item(records[i])), "uninstall"); i-- {
		began = records[i].ModRevision
	}
	return began
}

func isBusy(status string) bool {
	return status == "uninstalling" || strings.HasPrefix(status, "pending-")
}
