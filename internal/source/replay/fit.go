package replay

import pb "go.etcd.io/etcd/api/v3/etcdserverpb"

// votes count the signs that a replay starts from the right state.
type votes struct{ inFavour, against int }

// fit watches the transactions that expect a key to have some revision. An API server expects what
// it has read from etcd, so they test a replay even where there is no database to compare it with.
type fit struct {
	base int64 // the revision that the replay starts from
	// old has the keys that were expected as the base left them, and whether one of them was right.
	// With the right base nearly all are, at the latest on the API server's second try.
	old map[string]bool
	// later has the keys that were last expected at a revision after the base, and whether the
	// replay ever wrote them at that revision.
	later map[string]bool
	// firstExcess is by how much a revision that the replay gave out was first expected to be higher.
	firstExcess int64
}

func newFit(base int64) fit {
	return fit{base: base, old: map[string]bool{}, later: map[string]bool{}}
}

// noteExpectation takes a comparison with a key's mod revision, which is actual.
func (m *machine) noteExpectation(c *pb.Compare, actual int64) {
	f, expected := &m.fit, c.GetModRevision()
	if c.Result != pb.Compare_EQUAL || expected <= 0 {
		return
	}
	if actual <= f.base && !f.old[string(c.Key)] {
		f.old[string(c.Key)] = expected == actual
	}
	if f.firstExcess == 0 && f.base < actual && actual < expected {
		f.firstExcess = expected - actual
	}
	if expected > f.base {
		f.later[string(c.Key)] = expected == actual || m.Wrote(c.Key, expected)
	} else if expected == actual {
		delete(f.later, string(c.Key))
	}
}

// isAstray tells whether the replay gave out other revisions than etcd did, as after a restore that
// bumped the revision. It then also refuses writes that etcd stored.
func (f *fit) isAstray() bool {
	tally := countVotes(f.later)
	return tally.against > tally.inFavour
}

func countVotes(keys map[string]bool) (v votes) {
	for _, met := range keys {
		if met {
			v.inFavour++
		} else {
			v.against++
		}
	}
	return v
}
