package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// fleet reads what a CronJob leaves: the sample cluster's audit, with its objects, once for each cluster.
func fleet(dir string) {
	saved := must(exec.Command(*etcdscope, "audit", "--demo", "-o", "json").Output())
	of := func(clusters int) cost {
		folder := must(os.MkdirTemp(dir, "audits"))
		for i := range clusters {
			check(os.WriteFile(filepath.Join(folder, fmt.Sprintf("cluster-%d.json", i)), saved, 0o600))
		}
		return measure(0, *etcdscope, "fleet", folder)
	}
	fmt.Printf("\nsaved audits of %d kB\n", len(saved)/1e3)
	c := of(1000)
	c.print("fleet of 1,000", c.over(of(100), "a tenth"))
}
