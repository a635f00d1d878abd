package cli

import (
	"fmt"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/query"
)

// refuseRaw finds what makes a request for one value's bytes wrong.
func (a *app) refuseRaw(o getOptions) error {
	switch _, shown := terminal(a.Stdout); {
	case !o.Single():
		return fault.Errorf("name one object, or its /KEY", "-o raw gives the bytes of one value")
	case o.Export || o.view != "stored":
		return fault.Errorf("use -o yaml or -o json", "-o raw gives a value as it is stored, so it takes no --export, --view or --as-version")
	case shown:
		return fault.Errorf("send it to a file or a pipe, such as `| xxd`", "-o raw writes bytes that a terminal may take for commands")
	}
	return nil
}

// writeRaw writes the one value that was fetched, as etcd holds it.
func (a *app) writeRaw(fetched *query.Objects) error {
	o, err := fetched.First()
	if err != nil {
		return err
	}
	value, err := o.Bytes()
	if err != nil {
		return fmt.Errorf("%s: %w", o.Key, err)
	}
	_, err = a.Stdout.Write(value)
	return err
}
