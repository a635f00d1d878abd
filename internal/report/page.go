package report

// Page is what the HTML and Markdown reports show: an audit with its verdict.
type Page struct {
	Version      string // etcdscope's
	Audit        Audit
	Verification Verification
	// Diff is nil unless an earlier state was given. Before counts its custom resources.
	Diff   *Diff
	Before []Resource
	// Evidence is nil outside an archive.
	Evidence *Evidence
}
