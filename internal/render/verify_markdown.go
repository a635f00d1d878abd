package render

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/etcdscope/etcdscope/internal/report"
)

// VerificationMarkdown writes the checklists for a change ticket. The title is a heading of this level.
func VerificationMarkdown(w io.Writer, doc report.Verification, level int) error {
	out, heading := bufio.NewWriter(w), strings.Repeat("#", level)
	fmt.Fprintf(out, "%s %s: %s\n\n", heading, strings.ToUpper(string(doc.Result)), Markdown(conclusion(doc)))
	markdownSource(out, "Source", doc.Source)
	if doc.Before != nil {
		markdownSource(out, "Before", *doc.Before)
	}
	for _, warning := range doc.Warnings {
		fmt.Fprintf(out, "- Note: %s\n", Markdown(warning))
	}
	for _, list := range doc.Resources {
		fmt.Fprintf(out, "\n%s# %s: %s\n\n", heading, Markdown(list.Name), list.Result)
		markdownChecklist(out, list)
	}
	return out.Flush()
}

func markdownSource(out io.Writer, label string, source report.Source) {
	facts := SourceFacts(source)
	if source.SHA256 != "" {
		facts = append(facts, "SHA-256 "+source.SHA256)
	}
	fmt.Fprintf(out, "- %s: %s\n", label, Markdown(strings.Join(facts, ", ")))
	for _, caveat := range source.Caveats {
		fmt.Fprintf(out, "- Note: %s\n", Markdown(caveat))
	}
}

func markdownChecklist(out io.Writer, list report.Checklist) {
	for _, check := range list.Checks {
		box := " "
		if check.Result == report.Pass {
			box = "x"
		}
		fmt.Fprintf(out, "- [%s] **%s** (%s): %s\n", box, check.ID, verdictWord(check.Result), Markdown(CheckText(check)))
		for _, key := range check.Keys {
			fmt.Fprintf(out, "  - %s\n", Markdown(key))
		}
		if more := check.Count - len(check.Keys); more > 0 {
			fmt.Fprintf(out, "  - and %d more\n", more)
		}
	}
	for _, version := range list.Versions {
		fmt.Fprintf(out, "\n%s.\n", Markdown(outlook(version)))
	}
	for _, warning := range list.Warnings {
		fmt.Fprintf(out, "\nNote: %s.\n", Markdown(warning))
	}
	markdownSteps(out, list.Next)
}

func markdownSteps(out io.Writer, steps []report.Step) {
	if len(steps) > 0 {
		fmt.Fprint(out, "\nNext:\n")
	}
	for i, step := range steps {
		number := fmt.Sprintf("%d. ", i+1)
		fmt.Fprintf(out, "\n%s%s\n", number, Markdown(step.Why))
		if !step.Command.IsZero() {
			// A command is one line that starts with a program's name, so it cannot close the fence.
			fmt.Fprintf(out, "\n%[1]s```sh\n%[1]s%s\n%[1]s```\n", strings.Repeat(" ", len(number)), step.Command)
		}
	}
}
