//go:build e2e

package report

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// shell runs a script in the test's folder, and wants an exit status.
func shell(t *testing.T, status int, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status {
		t.Fatalf("%s\nexit status %d, want %d:\n%s", script, got, status, out)
	}
	return string(out)
}

// enter moves to a new folder with a key and its allowed_signers, away from the user's own agent.
func enter(t *testing.T, keyType string) {
	t.Chdir(t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv("SIGNER", "ops@example.com")
	shell(t, 0, `ssh-keygen -q -N '' -f key -t `+keyType+`; echo "$SIGNER $(cat key.pub)" > allowed_signers`)
}

func TestTheReadmeIsEnough(t *testing.T) {
	for _, keyType := range []string{"ed25519", "ecdsa", "rsa"} {
		enter(t, keyType)
		shell(t, 0, "etcdscope evidence create a.tar.gz --demo --sign key; tar -xzf a.tar.gz; mv evidence-* bag")
		t.Chdir("bag")
		steps := regexp.MustCompile(`(?m)^    \S.*$`).FindAllString(string(testkit.Read(t, "README.txt")), -1)
		if len(steps) != 3 {
			t.Fatalf("the README's commands are %q", steps)
		}
		signature, checksums, listing := steps[0], steps[1], steps[2]
		shell(t, 0, signature+"\n"+checksums)
		if got := shell(t, 0, listing); got != "tagmanifest-sha256.txt\ntagmanifest-sha256.txt.sig\n" {
			t.Errorf("the listing is %q", got)
		}
		if got := shell(t, 0, "touch data/more;"+listing); !strings.Contains(got, "data/more") {
			t.Errorf("with a file added, the listing is %q", got)
		}
		shell(t, 1, "echo >> data/audit.json;"+checksums)
		shell(t, 255, "echo >> tagmanifest-sha256.txt;"+signature)
	}
}

func TestOpenSSHSignsAndTarPacks(t *testing.T) {
	enter(t, "ed25519")
	shell(t, 0, `etcdscope evidence create a.tar.gz --demo; mkdir out; tar -C out -xzf a.tar.gz
		ssh-keygen -q -N '' -f ca -t ecdsa; ssh-keygen -q -s ca -I id -n "$SIGNER" -V -1h:+1d key.pub
		echo "*@example.com cert-authority $(cat ca.pub)" > authorities`)
	for key, signers := range map[string]string{"key": "allowed_signers", "key-cert.pub": "authorities"} {
		shell(t, 0, "rm -f out/*/*.sig; ssh-keygen -Y sign -n etcdscope-evidence -f "+key+" out/*/tagmanifest-sha256.txt; tar -C out -czf b.tar.gz .")
		if got := shell(t, 0, "etcdscope evidence verify b.tar.gz --allowed-signers "+signers); !strings.Contains(got, "by ops@example.com") {
			t.Error(got)
		}
	}
	shell(t, 0, "rm out/*/*.sig; ssh-keygen -Y sign -n etcdscope-evidence -f key-cert.pub out/*/tagmanifest-sha256.txt; tar -C out -czf b.tar.gz .")
	if got := shell(t, 3, "etcdscope evidence verify b.tar.gz --allowed-signers authorities --verify-time 21000101"); !strings.Contains(got, "expired") {
		t.Error(got)
	}
}

func TestALockedKeySignsThroughOpenSSHsAgent(t *testing.T) {
	enter(t, "rsa")
	shell(t, 0, `cp -p key locked; ssh-keygen -q -p -P '' -N passphrase -f locked
		ssh-agent -a agent.sock sh -ec 'ssh-add key; etcdscope evidence create a.tar.gz --demo --sign locked; etcdscope evidence create b.tar.gz --demo --sign key.pub'
		for archive in a b; do etcdscope evidence verify $archive.tar.gz --allowed-signers allowed_signers; done`)
	if got := shell(t, 1, "etcdscope evidence create c.tar.gz --demo --sign locked"); !strings.Contains(got, "passphrase for locked is needed") {
		t.Error(got)
	}
}
