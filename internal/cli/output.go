package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/render"
)

// choice is a flag with a fixed set of values.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "string" }

func (c choice) Set(value string) error {
	// A choice that ends in "=" takes any text after it.
	if name := strings.SplitAfter(value, "=")[0]; !slices.Contains(c.allowed, name) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = value
	return nil
}

// choiceFlag adds such a flag, with completion. Its default is what value holds.
func choiceFlag(cmd *cobra.Command, value *string, name, shorthand, usage string, allowed ...string) {
	cmd.Flags().VarP(choice{value, allowed}, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

// outputFlag adds -o. Every command has text and json, and may have more.
func outputFlag(cmd *cobra.Command, value *string, more ...string) {
	*value = "text"
	choiceFlag(cmd, value, "output", "o", "format", append([]string{"text", "json"}, more...)...)
}

// namespaceFlags adds -n, and -A for the fingers that type it.
func namespaceFlags(cmd *cobra.Command, namespace *string) {
	cmd.Flags().StringVarP(namespace, "namespace", "n", "", "only this namespace")
	cmd.Flags().BoolP("all-namespaces", "A", false, "every namespace, which is the default")
}

// refuseNamespace gives a gate -A, and a -n that explains why it is refused.
func refuseNamespace(cmd *cobra.Command) {
	namespaceFlags(cmd, new(string))
	cmd.Flags().Lookup("namespace").Hidden = true
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("namespace") {
			return fault.Errorf("leave out -n: one object in any namespace can break a migration", "%s judges all namespaces, and refuses -n", cmd.Name())
		}
		return nil
	}
}

// terminal returns the descriptor of a stream that is one.
func terminal(stream io.Writer) (fd int, ok bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// width is that of a terminal, within what reads well, and 80 for a pipe.
func width(w io.Writer) int {
	if fd, ok := terminal(w); ok {
		if columns, _, err := term.GetSize(fd); err == nil && columns > 0 {
			return min(columns, 120)
		}
	}
	return 80
}

// text writes for people on standard output.
func (a *app) text(write func(*render.Text)) error {
	_, color := terminal(a.Stdout)
	t := render.NewText(a.Stdout, width(a.Stdout), color && !a.noColor && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
	write(t)
	return t.Flush()
}

// emit writes a document as JSON, or else as text.
func emit[D any](a *app, output string, document D, text func(*render.Text, D)) error {
	if output == "json" {
		return render.JSON(a.Stdout, document)
	}
	return a.text(func(t *render.Text) { text(t, document) })
}

func selectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVarP(selector, "selector", "l", "", "only objects whose labels match, as in kubectl")
}

func fieldSelectorFlag(cmd *cobra.Command, selector *string) {
	cmd.Flags().StringVar(selector, "field-selector", "", "only objects whose fields match, as in kubectl")
}

func revealFlag(cmd *cobra.Command, reveal *bool) {
	cmd.Flags().BoolVar(reveal, "reveal", false, "do not hide the values of Secrets, Helm releases and what is encrypted at rest")
}
