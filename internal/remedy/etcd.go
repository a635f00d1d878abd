package remedy

import (
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/remedy/command"
)

// revisionBump is what etcd's manual advises: a week of 1,500 writes a second.
const revisionBump = 1_000_000_000

// RestoreSnapshot adds the steps that put a snapshot in place of a cluster's store. behind is how
// many revisions the cluster is known to have gone past the snapshot's newest record.
func (p *Plan) RestoreSnapshot(path string, behind int64) {
	p.Say("A restore undoes every later change in the whole cluster. Stop every API server, then every etcd member, and keep a copy of each data directory.")
	p.makeDataDirectories(path, behind)
	p.Say("Put restored.etcd in place of each data directory, with the same owner. Start etcd, then the API servers. " + needsOldKeys)
}

// MoveFromKine is RestoreSnapshot for a cluster that has no etcd yet.
func (p *Plan) MoveFromKine(path string, behind int64) {
	p.Say("Whatever is written to kine after this file was saved is lost. Stop every API server, and save the file again if one was running. Keep kine's database.")
	p.makeDataDirectories(path, behind)
	p.Say("Start etcd on restored.etcd. Then start the API servers with its address in --etcd-servers, in place of kine's. " + needsOldKeys)
}

const needsOldKeys = "If they encrypt, they need the keys that were in use at the snapshot's revision."

func (p *Plan) makeDataDirectories(path string, behind int64) {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	bump := (1 + behind/(revisionBump/2)) * revisionBump
	p.Run(command.New("etcdutl", "snapshot", "restore", path, "--data-dir", "restored.etcd", "--bump-revision", strconv.FormatInt(bump, 10), "--mark-compacted"),
		"On each member, make a new data directory from this same file. Add the member's own --name, --initial-cluster and "+
			"--initial-advertise-peer-urls. The bump makes every controller and kubelet drop what it has cached.")
}

// WarnOfPartialSnapshot adds the step that comes first if a snapshot may lack keys.
func (p *Plan) WarnOfPartialSnapshot() {
	p.Say("Restore this only if no sound member or backup is left, and audit it first. Kubernetes takes a missing key for a deleted object: " +
		"it stops Pods that are missing, and deletes objects whose owner is missing.")
}

// PreferSoundMember adds the step that comes first if a snapshot is exact, though its member is broken.
func (p *Plan) PreferSoundMember(revision int64) {
	p.Say("The damage does not touch these keys: the log gives them exactly, up to revision %d. "+
		"If only this member is broken, restore nothing: remove it from the cluster, and add it again with an empty data directory.", revision)
}

// ReplaceMembers adds the steps for members that hold other data than most. With none named, no majority agrees.
func (p *Plan) ReplaceMembers(odd []string) {
	p.Say("Copy the data directory of every member before you change anything: each may hold writes that the others lack.")
	if len(odd) == 0 {
		p.Say("No majority of all members is known to agree, so replace none yet. Compare every member, or add a snapshot, and look at the keys that differ.")
		return
	}
	p.Say("Look at the keys that differ: a majority is not always right. Then, one at a time, remove %s from the cluster and add it again "+
		"with an empty data directory. Restart the API servers afterwards, since they may have cached its data.", some(odd))
}
