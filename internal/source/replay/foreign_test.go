package replay_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

// written returns the data directory of a new cluster, with a log of several segments.
func written(t *testing.T, word string, options ...etcdtest.Option) directory {
	server := etcdtest.Start(t, append(options, keepSegments)...)
	for i := range 60 {
		_, err := server.Client.Put(t.Context(), fmt.Sprint("/", word, i), strings.Repeat(word, 4000))
		testkit.Check(t, err)
	}
	server.Stop()
	return copyOf(t, server.Dir)
}

func TestASegmentOfAnotherClusterIsLeftOut(t *testing.T) {
	own, other := written(t, "own"), written(t, "far", func(config *embed.Config) { config.InitialClusterToken = "far" })
	// The newest segment would be taken for the member's own, if the database did not tell.
	last := filepath.Join(filepath.Dir(own.segments()[0]), "00000000000000ff-0000000000000040.wal")
	testkit.Check(t, os.WriteFile(last, testkit.Read(t, other.segments()[1]), 0o600))
	_, info := own.open("")
	sound(t, info, 61)
	says(t, info.Caveats, "segments of another cluster (1)", filepath.Base(last))
}

func TestALogsStartFromAClusterWithTheSameIDsIsLeftOut(t *testing.T) {
	own, other := written(t, "own"), written(t, "far")
	testkit.Check(t, os.WriteFile(own.segments()[0], testkit.Read(t, other.segments()[0]), 0o600))
	_, info := own.open("")
	sound(t, info, 61)
	says(t, info.Caveats, "another cluster's, as its keys show")
}

func TestTheLogTellsTheMembersOfADeadDatabase(t *testing.T) {
	if _, info := written(t, "own").zeroed().open(""); len(info.Members) != 1 || info.Members[0] != info.MemberID {
		t.Errorf("the members are %v, and the log's is %s", info.Members, info.MemberID)
	}
}
