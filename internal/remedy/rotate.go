package remedy

import (
	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/remedy/command"
)

// Rotation is an encryption key that is to go, and that values are still under.
type Rotation struct {
	Distribution cluster.Distribution
	// Plaintext is set where values are to be encrypted for the first time.
	Plaintext bool
	// Needed is set if the configuration still writes with the key, and Unchecked if no configuration was given.
	Needed, Unchecked bool
}

// Rewrites reports whether the distribution's own steps encrypt a resource again, so that no others are needed.
func (r Rotation) Rewrites(resource string) bool {
	switch r.Distribution {
	case cluster.K3s, cluster.RKE2:
		return resource == "secrets" && !r.Plaintext
	case cluster.RKE1:
		return resource == "secrets"
	default:
		return r.Distribution == cluster.OpenShift
	}
}

// Rotate adds the steps that make the API server write with a new key. They come before any rewrite, which uses that key.
func (p *Plan) Rotate(r Rotation) {
	switch r.Distribution {
	case cluster.K3s:
		p.rotateRancher("k3s", r)
		return
	case cluster.RKE2:
		p.rotateRancher("rke2", r)
		return
	case cluster.RKE1:
		p.rotateRKE1(r)
		return
	case cluster.OpenShift:
		p.rotateOpenShift(r)
		return
	}
	if !r.Needed && !r.Unchecked {
		return
	}
	how := map[cluster.Distribution]string{
		cluster.Talos: " Talos makes it from the machine configuration: key2 is cluster.secretboxEncryptionSecret, which " +
			"writes, and key1 is aescbcEncryptionSecret. Add the first if it is not set. Never give either a new value: all " +
			"that is under the old one becomes unreadable. From Talos 1.14, a KubeEtcdEncryptionConfig document can hold " +
			"the whole file: apply it twice, first with the new key last, and then with it first.",
		cluster.KOps: " kOps keeps the file in its state store: replace it with `kops create secret encryptionconfig --force`, " +
			"and roll the control plane. Do that twice: first with the new key last, and then with it first.",
		cluster.K0s: " With k0s, that is the file that encryption-provider-config names in spec.api.extraArgs. Edit it on " +
			"each controller, and restart that. Do so twice: first with the new key last, and then with it first.",
	}[r.Distribution]
	if r.Needed {
		p.Say("Put the new key first in the configuration, and have every API server load it.%s", how)
	} else {
		p.Say("Be sure that every API server writes with the new key. --encryption-provider-config checks the file.%s", how)
	}
}

func (p *Plan) rotateRancher(program string, r Rotation) {
	p.Run(command.New(program, "secrets-encrypt", "status"),
		"Do not edit cred/encryption-config.json: %s owns it, and may not start after an edit. Save a snapshot, keep the "+
			"server token, and see that all hashes match. Only a file that you named in kube-apiserver-arg is yours to edit.", program)
	if r.Plaintext {
		p.Say("If that says Disabled, first turn it on as %s's manual says under secrets-encrypt.", program)
		return
	}
	p.Run(command.New(program, "secrets-encrypt", "rotate-keys"),
		"If the stage is start or reencrypt_finished, run this on one server. It adds a key, rewrites every Secret and drops "+
			"the old key. It needs 1.30.5, 1.31.1 or later; before those, and at any other stage, follow the manual through "+
			"prepare, rotate and reencrypt.")
	p.Say("Wait until the status says reencrypt_finished. Then restart that server, and after it each other one.")
}

func (p *Plan) rotateRKE1(r Rotation) {
	p.Say("Do not edit the file on the nodes: rke writes it, and rewrites the Secrets. Keep a copy of cluster.rkestate, which " +
		"has the keys of today's backups. If Rancher made this cluster, make the change there instead.")
	if r.Plaintext {
		p.Say("Set services.kube-api.secrets_encryption_config.enabled to true in cluster.yml, and run `rke up`.")
		return
	}
	p.Run(command.New("rke", "encrypt", "rotate-key", "--config=cluster.yml"),
		"This adds a key, rewrites every Secret and drops the old key. With a custom_config, add a key there instead, "+
			"before the old one, and run `rke up`.")
}

func (p *Plan) rotateOpenShift(r Rotation) {
	if r.Plaintext {
		p.Say("If encryption is off, set spec.encryption.type to aescbc or aesgcm with `oc edit apiserver`.")
	}
	const progress = `jsonpath={.items[*].status.conditions[?(@.type=="Encrypted")].reason}`
	p.Run(command.New("oc", "get", "kubeapiserver,openshiftapiserver,authentication.operator.openshift.io", "-o", progress),
		"Do not edit the configuration: OpenShift's operators own it, change the keys and rewrite the objects. A change of "+
			"spec.encryption.type between aescbc and aesgcm makes a new key. Wait until this prints EncryptionCompleted three "+
			"times, and then make a new backup.")
}
