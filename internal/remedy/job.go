package remedy

import (
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/script"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Job says how to patch the objects of one resource. A script keeps it in a file, and `etcdscope patches` makes the
// patches from it. Every job takes the field managers of earlier jobs out of managedFields.
type Job struct {
	// StorageVersion is empty for a built-in resource.
	StorageVersion string `json:"storageVersion,omitempty"`
	// Release is the minor number of the oldest Kubernetes that the cluster may run.
	Release int `json:"release"`
	// Managers are the apiVersions in managedFields that become the storage version.
	Managers []string  `json:"managers,omitempty"`
	Owners   OwnersJob `json:"owners,omitzero"`
	// Trial patches nothing, and only judges the conversion webhook.
	Trial bool `json:"trial,omitzero"`
	// Rewrite writes the objects that need no patch too.
	Rewrite      bool `json:"rewrite,omitzero"`
	AllowLoss    bool `json:"allowLoss,omitzero"`
	AllowUnowned bool `json:"allowUnowned,omitzero"`
}

// OwnersJob changes the apiVersion of the ownerReferences to one kind.
type OwnersJob struct {
	Kind string   `json:"kind"`
	From []string `json:"from"`
	To   string   `json:"to"`
}

// plain is the job that changes nothing of its own.
func (j Job) plain() Job {
	j.Managers, j.Owners, j.Rewrite = nil, OwnersJob{}, false
	return j
}

func listAll(resource string) report.Command {
	return kubectl("get", resource, "-A", "-o", "json", "--show-managed-fields")
}

func listAt(crd *schema.CRD, version string) report.Command {
	return listAll(crd.Plural + "." + version + "." + crd.Group)
}

func getCRD(crd *schema.CRD) report.Command { return kubectl("get", "crd/"+crd.Name, "-o", "json") }

// readForJob prints what a job needs. Under a webhook that includes the objects at the job's old versions.
func readForJob(resource *cluster.Resource, job Job) report.Command {
	crd, err := resource.CRD()
	if err != nil {
		return listAll(resource.Name)
	}
	read := getCRD(crd).And(listAt(crd, crd.StorageVersion))
	for _, apiVersion := range job.Managers {
		if _, name := cluster.SplitAPIVersion(apiVersion); crd.Webhook && crd.Version(name) != nil && crd.Version(name).Served {
			read = read.And(listAt(crd, name))
		}
	}
	return read
}

// tryTrips holds if the objects at each of these versions come back whole from a dry run of their write,
// which the API server converts there and back.
func tryTrips(s *script.Script, crd *schema.CRD, versions []string) script.Condition {
	read, dryRun := getCRD(crd), kubectl("patch", "-f", "-", "--type=merge", "-p", "{}", "--dry-run=server", "-o", "json")
	for _, name := range versions {
		read = read.And(listAt(crd, name)).And(listAt(crd, name).Pipe(dryRun))
	}
	return s.PatchEach("try the conversion of "+crd.Name, read, compactJSON(Job{StorageVersion: crd.StorageVersion, Trial: true}))
}

// runJob holds if a job has been done, and its own field managers are gone.
func runJob(s *script.Script, what string, resource *cluster.Resource, job Job) script.Condition {
	tidy := job.plain()
	return script.All(
		s.PatchEach(what+" "+resource.Name, readForJob(resource, job), compactJSON(job)),
		script.Any(script.DryRun(), script.PatchedNone(),
			s.PatchEach("tidy the managedFields of "+resource.Name, readForJob(resource, tidy), compactJSON(tidy))),
	)
}
