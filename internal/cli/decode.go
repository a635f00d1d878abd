package cli

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/query"
	"github.com/etcdscope/etcdscope/internal/source"
)

type decodeOptions struct {
	output, key string
	reveal      bool
}

func newDecodeCommand(a *app) *cobra.Command {
	var o decodeOptions
	cmd := &cobra.Command{
		Use:   "decode [FILE]",
		Short: "Show raw values as YAML",
		Long: `Decode reads what etcdctl get prints, from FILE or standard input: plain, with
-w json, or one value with --print-value-only. Values may be JSON, protobuf or
CBOR, encrypted or not. Several are shown as a List.`,
		Example: `  etcdctl get /registry/pods/shop/cart | etcdscope decode
  etcdctl get /registry/pods/shop/ --prefix -w json | etcdscope decode`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runDecode(cmd.Context(), a, o, args) },
	}
	outputFlag(cmd, &o.output, "yaml")
	revealFlag(cmd, &o.reveal)
	cmd.Flags().StringVar(&o.key, "etcd-key", "", "the key of a value that comes alone, which aesgcm and KMS need")
	return cmd
}

func runDecode(ctx context.Context, a *app, o decodeOptions, args []string) error {
	const hint = "give the bytes as `etcdctl get KEY` prints them, with no terminal in between"
	for _, name := range []string{"endpoints", "demo", "revision", "etcd-prefix"} {
		if a.source.flags.Changed(name) {
			return fault.Errorf("`etcdscope get /KEY` reads a value from a store", "decode reads no store, and takes no --%s", name)
		}
	}
	if len(args) > 0 && a.source.parsed.File != "" {
		return fault.Errorf("give one of them; `etcdscope get /KEY -f FILE` reads a value from a store", "FILE and --file each name the input")
	}
	settings, err := a.opener.WithoutStore(ctx, a.source.settings())
	if err != nil {
		return err
	}
	raw, err := a.readValue(args)
	if err != nil {
		return err
	}
	printed, err := decode.SplitEtcdctl(raw, []byte(o.key), settings.Keys)
	if err != nil {
		return fault.WithHint(err, hint)
	}
	reader := query.NewReader(&cluster.Cluster{Target: settings}, o.reveal)
	open := func(p decode.Printed) *object.Object {
		return reader.Open(cluster.Entry{Record: source.Record{Key: p.Key, Value: p.Value}})
	}
	printer := &objectPrinter{app: a, objects: func(yield func(*object.Object, error) bool) {
		for _, p := range printed {
			if !yield(open(p), nil) {
				return
			}
		}
	}}
	printer.output, printer.view = o.output, "stored"
	if len(printed) == 1 {
		if value := open(printed[0]); value.Err != nil && value.Encoding != decode.Encrypted {
			return fault.Errorf(hint, "the value: %w", value.Err)
		}
		printer.Key = "-"
	}
	return cmp.Or(printer.show(), verdict(printer.gaps.Result()))
}

func (a *app) readValue(args []string) ([]byte, error) {
	input := a.Stdin
	if len(args) == 0 && a.source.parsed.File != "" {
		args = []string{a.source.parsed.File}
	}
	if len(args) > 0 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return nil, fault.WithHint(err, "name a file that holds one value, or pipe the value in")
		}
		defer file.Close()
		input = file
	} else if _, ok := terminal(input); ok {
		return nil, fault.Errorf("pipe a value in, or name a file", "there is nothing to decode")
	}
	// One byte more than the limit lets the decoder refuse it.
	return io.ReadAll(io.LimitReader(input, decode.MaxValueBytes+2))
}
