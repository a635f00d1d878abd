package audit

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/etcdscope/etcdscope/internal/cluster"
	"github.com/etcdscope/etcdscope/internal/decode"
	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/object"
	"github.com/etcdscope/etcdscope/internal/report"
	"github.com/etcdscope/etcdscope/internal/schema"
)

// Profile is all that the rules know of an object, and the tally of the objects that share it.
// Outside the audit's resources only the envelope, owners and Helm releases are filled in.
type Profile struct {
	Resource *cluster.Resource // nil for a key that is not Kubernetes'
	Listed   bool              // within the audit's resources and namespace

	APIVersion, Kind string
	Encoding         decode.Encoding
	Encryption       crypt.Label // zero for plaintext
	Sealed, Error    string
	// Undecryptable says why an API server with the given configuration cannot read the value, though we may.
	Undecryptable string

	Managers []string // the apiVersions in managedFields, of custom objects unless Options.UpgradeTo is set
	Owners   []decode.Owner
	Release  Release
	// UnknownFields are the places in a built-in that the newest release has no field for.
	UnknownFields []string
	Paths
	// Unfit has the places that keep a version in managedFields, or the stored one, from typing the object.
	Unfit []schema.Loss

	GoneNamespace   string
	Termination     Termination
	WrongScope      bool
	KeyMismatch     bool
	Large           bool
	LargeAnnotation string
	Deleted         int64 // deletionTimestamp, while finalizers hold the object
	Finalizers      []string
	NeverExpires    bool // an API server's own lease that has no lease in etcd
	Notes           []Note

	Objects int
	Bytes   int64
	Keys    []string // the first report.MaxKeys
	Rules   []string // the ids of the rules that these objects break
}

// Describe fills in what the envelope of one of the resource's values tells.
// It screens the value, so that its Meta can be used afterwards.
func (p *Profile) Describe(value *decode.Value) {
	object.Screen(p.Resource, value)
	p.APIVersion, p.Kind, p.Encoding, p.Sealed = value.APIVersion, value.Kind, value.Encoding, value.Sealed
	if value.Encryption != nil {
		p.Encryption = *value.Encryption
	}
	if err := p.Resource.Damage(value); err != nil {
		p.Error = err.Error()
	}
}

// Unread reports whether nothing can be said of the objects' version or references.
func (p *Profile) Unread() bool { return p.Resource != nil && (p.Sealed != "" || p.Error != "") }

// Version returns the stored version without its group, or "" if it is unknown.
func (p *Profile) Version() string {
	if p.Unread() {
		return ""
	}
	_, version := cluster.SplitAPIVersion(p.APIVersion)
	return version
}

// ManagerVersions returns the versions of the objects' own group that managedFields name.
func (p *Profile) ManagerVersions() (versions []string) {
	for _, apiVersion := range p.Managers {
		if group, version := cluster.SplitAPIVersion(apiVersion); group == p.Resource.Group {
			versions = append(versions, version)
		}
	}
	return versions
}

// VersionsOf returns the versions at which references name a resource.
func VersionsOf(resource *cluster.Resource, references []decode.Owner) (versions []string) {
	for _, reference := range references {
		if group, version := cluster.SplitAPIVersion(reference.APIVersion); group == resource.Group && reference.Kind == resource.Kind {
			versions = append(versions, version)
		}
	}
	return versions
}

// signature appends bytes that are equal for two profiles of one resource exactly when they are.
func (p *Profile) signature(to []byte) []byte {
	to = appendFlags(to, p.Listed, p.KeyMismatch, p.WrongScope, p.Large, p.Release.Unread, p.Termination.Blocked, p.NeverExpires)
	to = appendTexts(to, p.APIVersion, p.Kind, string(p.Encoding), p.Sealed, p.Error, p.Undecryptable, p.GoneNamespace, p.LargeAnnotation,
		p.Encryption.Provider, p.Encryption.Version, p.Encryption.Key, p.Encryption.KeyID)
	// Few objects have these, and the others should not pay for them.
	release, ending := &p.Release, &p.Termination
	rare := release.Name != "" || ending.Namespace != "" || len(p.UnknownFields) > 0 || len(p.Notes) > 0
	if to = appendFlags(to, rare); rare {
		to = appendTexts(to, release.Name, release.Record, release.Status, release.Problem, ending.Namespace, ending.Cause)
		to = binary.AppendVarint(appendTexts(to, p.UnknownFields...), int64(release.Revision))
		to = appendFlags(binary.AppendVarint(to, release.Created), release.Last)
		for _, note := range p.Notes {
			to = appendTexts(to, note.Rule, note.Cause)
		}
	}
	to = binary.AppendVarint(to, p.Deleted)
	to = appendTexts(appendTexts(to, p.Managers...), p.Finalizers...)
	to = appendTexts(appendTexts(to, p.Effect.Pruned...), p.Lost...)
	for _, references := range [...][]decode.Owner{p.Owners, p.Release.Objects} {
		for _, reference := range references {
			to = appendTexts(to, reference.APIVersion, reference.Kind)
		}
		to = appendTexts[string](to)
	}
	for _, loss := range p.LostOnWrite {
		to = appendTexts(to, loss.Version, string(loss.Path), "")
	}
	for _, unfit := range p.Unfit {
		to = appendTexts(to, unfit.Version, string(unfit.Path), "", "")
	}
	// The value of a CRD's default follows from its path and the apiVersion. A built-in's can be a copy of another field.
	for _, defaulted := range p.Effect.Defaulted {
		if to = appendTexts(to, defaulted.Path); p.isBuiltin() {
			to = strconv.AppendBool(appendTexts(to, string(defaulted.Value)), defaulted.Uncertain)
		}
	}
	for _, violation := range p.Violations {
		to = appendTexts(to, string(violation.Path), violation.Message)
	}
	return to
}

func appendTexts[Text ~string](to []byte, texts ...Text) []byte {
	to = binary.AppendUvarint(to, uint64(len(texts)))
	for _, text := range texts {
		to = append(binary.AppendUvarint(to, uint64(len(text))), text...)
	}
	return to
}

func appendFlags(to []byte, flags ...bool) []byte {
	var bits uint64
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return binary.AppendUvarint(to, bits)
}

// detach copies a profile out of the decoder's buffers.
func (p *Profile) detach() *Profile {
	kept := *p
	kept.Managers, kept.Owners = slices.Clone(p.Managers), slices.Clone(p.Owners)
	kept.Effect = schema.Effect{Defaulted: slices.Clone(p.Effect.Defaulted), Pruned: slices.Clone(p.Effect.Pruned)}
	kept.Lost, kept.Unfit = slices.Clone(p.Lost), slices.Clone(p.Unfit)
	return &kept
}

func (p *Profile) add(key []byte, size int) {
	p.Objects++
	p.Bytes += int64(size)
	if len(p.Keys) < report.MaxKeys {
		p.Keys = append(p.Keys, string(key))
	}
}

// Selection is a set of objects, as the profiles that they share.
type Selection struct {
	Profiles []*Profile
	Count    int
	Keys     []string // the first report.MaxKeys
}

func selectFrom(profiles []*Profile, match func(*Profile) bool) (s Selection) {
	for _, p := range profiles {
		if match(p) {
			s.Profiles = append(s.Profiles, p)
			s.Count += p.Objects
			s.Keys = append(s.Keys, p.Keys...)
		}
	}
	slices.Sort(s.Keys)
	s.Keys = slices.Clone(s.Keys[:min(len(s.Keys), report.MaxKeys)])
	return s
}

// Distinct returns the sorted, non-empty values that of gives for the selected profiles.
func (s Selection) Distinct(of func(*Profile) []string) (values []string) {
	for _, p := range s.Profiles {
		values = append(values, of(p)...)
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return value == "" })
}

// Gaps returns those of the selected objects that could not be read.
func (s Selection) Gaps() (gaps report.Coverage) {
	for _, p := range s.Profiles {
		switch {
		case !p.Unread():
		case p.Sealed != "":
			gaps.AddObjects(report.NotOpened(p.Resource.Name), p.Objects, p.Keys...)
		default:
			gaps.AddObjects(report.NotDecoded(p.Resource.Name), p.Objects, p.Keys...)
		}
	}
	return gaps
}

// Versions returns the versions at which the selected objects are stored.
func (s Selection) Versions() []string {
	return s.Distinct(func(p *Profile) []string { return []string{p.Version()} })
}
