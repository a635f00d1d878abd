package report

// Fleet is one answer for many clusters.
type Fleet struct {
	Header
	// Result is that of --fail-on and of the questions. Without them it is unknown only for a store that is damaged or was not read.
	Result Result `json:"result"`
	// Clusters are sorted by name.
	Clusters []FleetCluster `json:"clusters"`
	// Resources has each custom resource that is not complete on every cluster, worst first.
	Resources []FleetResource `json:"resources"`
	// Findings has each rule and resource once, worst first.
	Findings []FleetFinding `json:"findings"`
	// Questions has the answers to --retire and --kubernetes.
	Questions []FleetQuestion `json:"questions,omitempty"`
	// Skipped names the files in a folder that are taken for notes or for parts of another store.
	Skipped []string `json:"skipped,omitempty"`

	// WorstFirst has the clusters in the order in which to look at them.
	WorstFirst []*FleetCluster `json:"-"`
}

// FleetCluster is one store, or one saved audit.
type FleetCluster struct {
	Name string `json:"name"`
	// Path is the file or folder that was read.
	Path string `json:"path"`
	// Saved is set for a saved audit. Its source is what that audit read.
	Saved  bool   `json:"saved"`
	Source Source `json:"source,omitzero"`
	// Error says why nothing could be read, and Hint what to do about it.
	Error string `json:"error,omitempty"`
	Hint  string `json:"hint,omitempty"`
	// Partial says why the resources and findings may not be all.
	Partial    string      `json:"partial,omitempty"`
	Kubernetes *Kubernetes `json:"kubernetes,omitzero"`
	Resources  []Resource  `json:"resources"`
	Findings   []Finding   `json:"findings"`
}

// Count returns the number of findings of one severity.
func (c *FleetCluster) Count(severity Severity) (count int) {
	for _, finding := range c.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// FleetResource is the state of one custom resource's migration on the clusters that have it.
type FleetResource struct {
	Name   string       `json:"name"`
	States []FleetState `json:"states"` // worst first
}

// FleetState names the clusters on which a resource is in one state.
type FleetState struct {
	// State is a Migration, or "migrated" where the objects are but verify would not pass.
	State    string   `json:"state"`
	Result   Result   `json:"result"`
	Clusters []string `json:"clusters"`
}

// FleetFinding is one rule's findings on one resource, over all clusters.
type FleetFinding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Resource string   `json:"resource,omitempty"`
	// Count adds up the findings' counts.
	Count    int      `json:"count"`
	Clusters []string `json:"clusters"`
	// Message is that of the first cluster.
	Message string `json:"message"`
}

// FleetQuestion is one yes-or-no question, asked of every cluster.
type FleetQuestion struct {
	// Retire is RESOURCE/VERSION, or else Kubernetes is a release.
	Retire     string `json:"retire,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
	Result     Result `json:"result"`
	// Answers has the clusters that fail first, then the unknown ones.
	Answers []FleetAnswer `json:"answers"`
}

// FleetAnswer is one cluster's answer.
type FleetAnswer struct {
	Cluster string `json:"cluster"`
	Answer
}

// FleetStates are those of Resource.State, worst first.
var FleetStates = []FleetState{
	{State: string(Broken), Result: Fail},
	{State: string(Incomplete), Result: Fail},
	{State: string(MigrationUnknown), Result: Unknown},
	{State: string(Untrimmed), Result: Unknown},
	{State: Resource{Migration: Complete}.State(), Result: Unknown},
	{State: string(Complete), Result: Pass},
}
