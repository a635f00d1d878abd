//go:build e2e

// Package backups holds the verdict of that command to etcdutl and a real API server.
package backups

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/testkit"
	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
	"github.com/etcdscope/etcdscope/internal/testkit/kubetest"
)

func keyFlag(t *testing.T, name, secret string) string {
	const config = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources: [{resources: [secrets], providers: [{secretbox: {keys: [{name: %s, secret: %s}]}}, {identity: {}}]}]`
	encoded := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%32s", secret))
	return "--encryption-provider-config=" + testkit.Write(t, "keys.yaml", fmt.Appendf(nil, config, name, encoded))
}

// serves restores a backup, and asks an API server with these keys for its Secret.
func serves(t *testing.T, c *kubetest.Cluster, restore, keys string) bool {
	folder := t.TempDir()
	if _, status := c.Shell(t, "cd "+folder+" && "+restore); status != 0 {
		return false
	}
	c.Stop()
	c.Etcd.Stop()
	c.Etcd = etcdtest.Start(t, func(config *embed.Config) { config.Dir = filepath.Join(folder, "restored.etcd") })
	c.Restart(t, kubetest.Options{APIServerFlags: []string{keys}, MayStayUnready: true})
	output, status := c.Shell(t, "kubectl get secret till -o 'jsonpath={.data.pin}'")
	if status != 0 && !strings.Contains(output, "Internal error") {
		t.Fatalf("the Secret is refused for another reason than its key: %s", output)
	}
	return output == base64.StdEncoding.EncodeToString([]byte("1234"))
}

func TestExactlyThoseThatRestoreAndServePass(t *testing.T) {
	right := keyFlag(t, "key1", "right")
	c := kubetest.Start(t, kubetest.Options{APIServerFlags: []string{right}})
	c.Kubectl(t, "", "create", "secret", "generic", "till", "--from-literal=pin=1234")
	path := filepath.Join(t.TempDir(), "sound.db")
	c.Expect(t, "etcdctl snapshot save "+path, 0)
	sound := testkit.Read(t, path)
	damaged := slices.Clone(sound)
	damaged[bytes.LastIndex(damaged, []byte("/registry/secrets/default/till"))+100] ^= 1

	passed := 0
	for _, backup := range []struct {
		name string
		data []byte
		keys string
	}{
		{"cut", sound[:len(sound)/2], right},
		{"cut within the checksum", sound[:len(sound)-5], right},
		{"no checksum", sound[:len(sound)-32], right},
		{"damaged", damaged, right},
		{"sound", sound, right},
		{"the key has other bytes", sound, keyFlag(t, "key1", "wrong")},
		{"the key is gone", sound, keyFlag(t, "key2", "right")},
	} {
		path := testkit.Write(t, "night.db", backup.data)
		output, status := c.Shell(t, "etcdscope backups -o json "+path+" "+backup.keys)
		var doc report.Backups
		testkit.Check(t, json.Unmarshal([]byte(output), &doc))
		// One that passes is restored by the printed command.
		restore := "etcdutl snapshot restore --data-dir restored.etcd " + path
		for _, step := range doc.Next {
			if !step.Command.IsZero() {
				restore, passed = step.Command.String(), passed+1
			}
		}
		if want := map[bool]int{true: 0, false: 3}[serves(t, c, restore, backup.keys)]; status != want {
			t.Errorf("%s: exit status %d, want %d\n%s", backup.name, status, want, output)
		}
	}
	if passed != 1 {
		t.Errorf("%d backups got a command to restore them", passed)
	}
}
