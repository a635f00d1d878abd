package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/object"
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
		Short: "Show one raw value as YAML",
		Long: `Decode reads one value from FILE or standard input, as etcdctl prints it: JSON,
protobuf or CBOR, encrypted or not, with or without the trailing newline.`,
		Example: `  etcdctl get /registry/pods/shop/cart --print-value-only | etcdscope decode`,
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return runDecode(a, o, args) },
	}
	outputFlag(cmd, &o.output, "yaml")
	revealFlag(cmd, &o.reveal)
	cmd.Flags().StringVar(&o.key, "etcd-key", "", "the value's key, which aesgcm needs")
	return cmd
}

func runDecode(a *app, o decodeOptions, args []string) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	raw, err := a.readValue(args)
	if err != nil {
		return err
	}
	record := source.Record{Key: []byte(o.key), Value: decode.TrimNewline([]byte(o.key), raw, settings.Keys)}
	value := object.Open(decode.NewDecoder(settings.Keys), cluster.Entry{Record: record}, o.reveal)
	if value.Err != nil && value.Encoding != decode.Encrypted {
		return fault.Errorf("give the bytes as `etcdctl get KEY --print-value-only` prints them, with no terminal in between", "the value: %w", value.Err)
	}
	printer := &objectPrinter{app: a, objects: func(yield func(*object.Object, error) bool) { yield(value, nil) }}
	printer.output, printer.view, printer.Key = o.output, "stored", "-"
	return printer.show()
}

func (a *app) readValue(args []string) ([]byte, error) {
	input := a.Stdin
	if len(args) == 0 && a.source.file != "" {
		args = []string{a.source.file}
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
