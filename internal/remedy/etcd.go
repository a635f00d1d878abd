package remedy

// WarnOfPartialSnapshot adds the step that comes first if a snapshot may lack keys.
func (p *Plan) WarnOfPartialSnapshot() {
	p.Say("Restore this only if no sound member or backup is left, and audit it first. Kubernetes takes a missing key for a deleted object: " +
		"it stops Pods that are missing, and deletes objects whose owner is missing.")
}

// PreferSoundMember adds the step that comes first if a snapshot is exact, though its member is broken.
// members counts those of its cluster, and is 0 if that is not known.
func (p *Plan) PreferSoundMember(revision int64, members int) {
	const exact = "The damage does not touch these keys: the log gives them exactly, up to revision %d. " +
		"Keep a copy of this data directory: it may have the only log. "
	if members == 1 {
		p.Say(exact+"This is the cluster's only member, so restore this file.", revision)
		return
	}
	p.Say(exact+"If other members still run and have a quorum, no restore is needed: "+
		"remove this one from the cluster, and add it again with a new data directory.", revision)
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
