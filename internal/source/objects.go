package source

import (
	"context"
	"errors"
	"io"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// Home is the prefix under which a source of objects lays them out, as an API server would.
const Home = "/registry"

// ObjectsView is a View of Kubernetes objects as an API server shows them: converted, defaulted and pruned.
// Its values are JSON, and are not what etcd holds. It has no history.
type ObjectsView interface {
	View
	// Shown describes what was read so far.
	Shown() Shown
}

// Shown is what an ObjectsView knows of itself.
type Shown struct {
	Type Type
	// Release is the API server's own word, such as "v1.34.3-eks-1", or empty.
	Release  string
	Unlisted []Unlisted
}

// Unlisted is a resource that was asked for, and that the API server did not give.
type Unlisted struct {
	Resource, Why string
	// StoredAs is the version that the server's error names, if it names one.
	StoredAs string
}

// OnlyReleases is the Why of the Secrets.
const OnlyReleases = "--context asks only for those that are Helm's releases"

// Files visits the files of a folder or an archive, or one stream, which has no name. A content lasts until visit returns.
type Files func(visit func(name string, content io.Reader) error) error

// ObjectReader reads Kubernetes objects out of files. It returns ErrNoObjects if nothing in them looks like one.
type ObjectReader func(ctx context.Context, location string, files Files) (Store, error)

// ErrNoObjects leaves it to the caller to say what the files are.
var ErrNoObjects = errors.New("it holds no Kubernetes objects")

// ErrOneState refuses a revision or a time.
var ErrOneState = fault.Errorf("leave out --revision and --at, or read an older backup", "Kubernetes objects have one state, and no history")
