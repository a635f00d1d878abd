package crypt

import "slices"

// KeyStatus is what an API server with the configuration makes of a stored value.
type KeyStatus int

// The standings.
const (
	// Unknown means that it cannot be told, such as without a configuration.
	Unknown KeyStatus = iota
	// Current is a value under the key that new writes use, or plaintext where they use none.
	Current
	// Old is a value that the API server reads, and would write in another way.
	Old
	// Undecryptable is a value that fails each read, and with it each LIST.
	Undecryptable
)

// Judge says how a value of a resource stands, and why if it is Undecryptable. The zero Result is plaintext.
// It goes by the key that opened the value, for a name may have been given to other bytes. A value
// under a KMS plugin that was not asked is judged by the plugin's name.
func (k *Keyring) Judge(resource string, r Result) (status KeyStatus, why string) {
	if k == nil {
		return Unknown, ""
	}
	providers := k.providers(resource)
	if r.Label == (Label{}) && r.Err == nil {
		r.key = identity
	}
	place := slices.Index(providers, r.key)
	switch {
	case r.Err != nil:
		return Undecryptable, r.Err.Error()
	case r.refused:
		return Undecryptable, r.Sealed
	case r.key == nil:
		return Unknown, ""
	case place < 0 && r.key == identity:
		return Undecryptable, "it is plaintext, and the configuration gives this resource no identity provider"
	case place < 0:
		return Undecryptable, "the configuration lists its key only for other resources"
	case slices.ContainsFunc(providers[:place], func(earlier *key) bool { return slices.Contains(r.garbledBy, earlier) }):
		return Undecryptable, "an earlier aescbc key of the same name turns it into garbage, so its own key is never tried"
	case place == 0:
		return Current, ""
	}
	return Old, ""
}
