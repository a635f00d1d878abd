package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/etcdscope/etcdscope/internal/catalog"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/open"
)

// releaseFlag is a release of Kubernetes that the catalog describes, or 0.
type releaseFlag catalog.Release

func (r *releaseFlag) Type() string { return "release" }

func (r *releaseFlag) String() string {
	if *r == 0 {
		return ""
	}
	return catalog.Release(*r).String()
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
	*r = releaseFlag(release)
	return nil
}

// byteSize is a flag such as 20MB or 8GiB.
type byteSize int64

func (b *byteSize) String() string { return fmt.Sprint(int64(*b)) }

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil {
		return fmt.Errorf("it is no size such as 20MB: %w", err)
	}
	*b = byteSize(min(size, math.MaxInt64))
	return nil
}

// sampleFlag is --demo, a switch that also takes the name of the other sample.
type sampleFlag open.Sample

func (f *sampleFlag) Type() string     { return "bool" }
func (f *sampleFlag) IsBoolFlag() bool { return true }

func (f *sampleFlag) String() string {
	if open.Sample(*f) == open.Accident {
		return string(open.Accident)
	}
	return strconv.FormatBool(*f != "")
}

func (f *sampleFlag) Set(value string) error {
	switch on, err := strconv.ParseBool(value); {
	case value == string(open.Accident):
		*f = sampleFlag(open.Accident)
	case err != nil:
		return errors.New("give --demo alone, or --demo=accident")
	case on:
		*f = sampleFlag(open.Upgrade)
	default:
		*f = ""
	}
	return nil
}
