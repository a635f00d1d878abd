package cli

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/fault"
)

// releaseFlag is a release of Kubernetes that the catalog describes, or 0.
type releaseFlag struct{ catalog.Release }

func (r *releaseFlag) Type() string { return "release" }

func (r *releaseFlag) String() string {
	if r.Release == 0 {
		return ""
	}
	return r.Release.String()
}

func (r *releaseFlag) Set(text string) error {
	release, ok := catalog.ParseRelease(text)
	known := fmt.Sprintf("this etcdscope knows %s to %s", catalog.Oldest, catalog.Newest)
	switch {
	case !ok:
		return fault.Errorf(fmt.Sprintf("write it as %s; `kubectl version` prints the server's", catalog.Newest), "it is no release of Kubernetes")
	case release > catalog.Newest:
		return fault.Errorf(known+"; a later one may know "+release.String(), "%s is too new to be judged", release)
	case release < catalog.Oldest:
		return fault.Errorf(known, "%s is too old to be judged", release)
	}
	r.Release = release
	return nil
}
