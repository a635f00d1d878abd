package remedy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
)

// revisionBump is what etcd's manual advises: a week of 1,500 writes a second.
const revisionBump = 1_000_000_000

const (
	undoesAll    = "A restore undoes every later change in the whole cluster."
	needsOldKeys = "If they encrypt, they need the keys that were in use at the snapshot's revision."
	mayNotBump   = "Controllers and kubelets may have cached newer revisions, so restart them afterwards."
)

// Rewind is a snapshot that is to take the place of a cluster's store.
type Rewind struct {
	Path string
	// Behind is how many revisions the cluster is known to have gone past the snapshot's newest record.
	Behind       int64
	Distribution cluster.Distribution
	// FromKine is set if the cluster has no etcd yet.
	FromKine bool
	Tenants  cluster.OtherKeys
}

// Rewind adds the steps of the cluster's own distribution.
func (p *Plan) Rewind(r Rewind) {
	if len(r.Tenants) > 0 {
		var shares []string
		for _, tenant := range r.Tenants {
			shares = append(shares, fmt.Sprintf("%d in %s", tenant.Count, tenant.Start))
		}
		p.Say("A restore rewinds every user of this etcd, and not only one cluster. It holds these keys too: %s. Ask their "+
			"owners first.", some(shares))
	}
	switch {
	case r.FromKine:
		p.moveFromKine(r)
	case r.Distribution == cluster.K3s:
		p.rewindRancher("k3s", "k3s", r.Path)
	case r.Distribution == cluster.RKE2:
		p.rewindRancher("rke2", "rke2-server", r.Path)
	case r.Distribution == cluster.RKE1:
		p.rewindRKE1(r.Path)
	case r.Distribution == cluster.OpenShift:
		p.rewindOpenShift(r.Path)
	case r.Distribution == cluster.Talos:
		p.rewindTalos(r.Path)
	case r.Distribution == cluster.KOps:
		p.rewindKOps(r.Path)
	case r.Distribution == cluster.K0s:
		p.Say("k0s restores only its own archive. Unpack one that `k0s backup` made of this cluster, put %s in place of its "+
			"etcd-snapshot.db, and pack it again as rewound.tar.gz.", r.Path)
		p.RewindK0s("rewound.tar.gz")
	default:
		p.rewindEtcd(r)
	}
}

func (p *Plan) rewindEtcd(r Rewind) {
	whose := "These steps are for plain etcd. If a distribution runs yours, follow its manual instead."
	if r.Distribution == cluster.Kubeadm {
		whose = "With kubeadm, a program stops when its file leaves /etc/kubernetes/manifests."
	}
	p.Say("%s Stop every API server, then every etcd member, and keep a copy of each data directory. %s", undoesAll, whose)
	p.makeDataDirectories(r)
	p.Say("Put restored.etcd in place of each data directory, with the same owner. Start etcd, then the API servers. " + needsOldKeys)
}

func (p *Plan) moveFromKine(r Rewind) {
	if r.Distribution == cluster.K3s {
		p.Say("k3s moves from SQLite to etcd by itself, and needs no file for that: keep a copy of server/db, and restart it " +
			"with --cluster-init. It moves nothing from a datastore-endpoint, or while an old server/db/etcd is there. Go on " +
			"only if you want the state in this file.")
		p.rewindRancher("k3s", "k3s", r.Path)
		return
	}
	p.Say("Whatever is written to kine after this file was saved is lost. Stop every API server, and save the file again if " +
		"one was running. Keep kine's database. These steps are for plain etcd.")
	p.makeDataDirectories(r)
	p.Say("Start etcd on restored.etcd. Then start the API servers with its address in --etcd-servers, in place of kine's. " + needsOldKeys)
}

func (p *Plan) makeDataDirectories(r Rewind) {
	bump := strconv.FormatInt((1+r.Behind/(revisionBump/2))*revisionBump, 10)
	p.Run(command.New("etcdutl", "snapshot", "restore", operand(r.Path), "--data-dir", "restored.etcd", "--bump-revision",
		bump, "--mark-compacted"),
		"On each member, make a new data directory from this same file. Add the member's own --name, --initial-cluster and "+
			"--initial-advertise-peer-urls. The bump makes every controller and kubelet drop what it has cached; it needs etcdutl "+
			"3.5.10 or later.")
}

// operand keeps a path from being read as a flag.
func operand(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

func (p *Plan) rewindRancher(program, service, path string) {
	// The server changes its folder before it looks for the file.
	absolute, _ := filepath.Abs(path)
	server := "/var/lib/rancher/" + program + "/server"
	p.Run(command.New("systemctl", "stop", service),
		"%s Stop %s on every server, and keep a copy of each %s/db. These steps are for its embedded etcd: with a "+
			"datastore-endpoint, restore that etcd with etcdutl instead.",
		undoesAll, program, server)
	p.Run(command.New(program, "server", "--cluster-reset", "--cluster-reset-restore-path="+cmp.Or(absolute, path), "--etcd-s3=false"),
		"On one server, restore the file. Add the flags that its service has. %s/token must hold the server token of the "+
			"snapshot's time.", server)
	p.Run(command.New("systemctl", "start", service), "Start that server.")
	p.Say("Only on each other server, move %s/db away, and start it: it then joins again. %s", server, mayNotBump)
}

func (p *Plan) rewindRKE1(path string) {
	p.Say("%s If Rancher made this cluster, restore it there instead. Keep a snapshot of today's state, and a copy of "+
		"cluster.rkestate, off the nodes: rke erases etcd's data, and rewrites that file.", undoesAll)
	p.Run(command.New("rke", "etcd", "snapshot-restore", "--config=cluster.yml", "--name="+strings.TrimSuffix(filepath.Base(path), ".zip")),
		"Copy %s into /opt/rke/etcd-snapshots on each etcd node, and run this beside cluster.yml. A zip needs the name that it "+
			"was saved under. Unless the backup holds an .rkestate, cluster.rkestate must have the keys of its time. %s", path, mayNotBump)
}

func (p *Plan) rewindOpenShift(path string) {
	p.Say("%s Follow OpenShift's \"Restoring to a previous cluster state\" for your release: the steps around the next two differ.",
		undoesAll)
	p.Say("On one control-plane node, make the new folder /home/core/rewind. Copy %s into it as snapshot.db, and the "+
		"static_kuberesources archive that has the keys of its time. Put in no other backup: the script takes the last by name.", path)
	p.Run(command.New("sudo", "-E", "/usr/local/bin/cluster-restore.sh", "/home/core/rewind"), "Restore it on that node alone.")
}

func (p *Plan) rewindTalos(path string) {
	p.Say("%s Keep this file and a snapshot of today's state off the cluster, with each node's machine configuration. That "+
		"must have the encryption secrets of the snapshot's time.", undoesAll)
	p.Say("Wipe etcd on each control-plane node, with talosctl reset and --graceful=false --reboot " +
		"--system-labels-to-wipe=EPHEMERAL. That also erases all else under /var there, such as local volumes. Wait until " +
		"`talosctl service etcd` says Preparing on each.")
	p.Run(command.New("talosctl", "bootstrap", "--recover-from="+path),
		"Add --nodes with one of them. The others join by themselves. %s", mayNotBump)
}

func (p *Plan) rewindKOps(path string) {
	p.Say("%s etcd-manager restores only from the state store. Unless this backup is there, make a folder in backups/etcd/main "+
		"that is named like the others. Put %s into it, packed with gzip, as etcd.backup.gz, and a copy of the newest "+
		"_etcd_backup.meta.",
		undoesAll, path)
	p.Say("Run etcd-manager-ctl restore-backup with that folder's name, and with the address of backups/etcd/main as --backup-store.")
	p.Say("Restart the etcd-manager containers on every control-plane node, which starts the restore. If the Endpoints of the "+
		"Service kubernetes then list old nodes, delete their keys in /registry/masterleases. %s", mayNotBump)
}

// RewindK0s adds the steps for an archive of `k0s backup`.
func (p *Plan) RewindK0s(archive string) {
	p.Say("%s Stop k0s on every controller. On each, move its data directory, /var/lib/k0s, away.", undoesAll)
	p.Run(command.New("k0s", "restore", operand(archive)),
		"Restore it on one controller. Start that with the configuration that this writes.")
	p.Say("Join the other controllers again, as new ones. %s", mayNotBump)
}

// RewindMicroK8s adds the step for an archive of `microk8s dbctl backup`.
func (p *Plan) RewindMicroK8s(archive string) {
	p.Run(command.New("microk8s", "dbctl", "restore", operand(archive)),
		"This writes every key of the backup over the running cluster's, and deletes no later one. Make a new backup first. "+
			"The archive must be named as the folder in it, with .tar.gz added.")
}

// RewindKine adds the step for a copy of kine's SQLite database.
func (p *Plan) RewindKine(path string) {
	p.Say("%s Stop the server, and move its state.db away, with state.db-wal and state.db-shm. Put a copy of the database in %s, "+
		"unpacked, in its place, with its own -wal file if it has one, and start the server. k3s needs the server token of that "+
		"time. %s", undoesAll, path, mayNotBump)
}
