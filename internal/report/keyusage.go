package report

// KeyUsage says what is encrypted under which key.
type KeyUsage struct {
	Header
	Source    Source      `json:"source"`
	Namespace string      `json:"namespace,omitempty"`
	Result    Result      `json:"result"`
	Retire    *Retirement `json:"retire,omitzero"`
	Rows      []KeyRow    `json:"rows"`
	// NotSearched says where compacted values may survive that no row counts. It is empty if nothing was ever compacted.
	NotSearched string `json:"notSearched,omitempty"`
}

// KeyRow counts one resource's values under one key. Plaintext is the provider "identity".
type KeyRow struct {
	Resource string `json:"resource"`
	Provider string `json:"provider"`
	Key      string `json:"key"`
	KeyID    string `json:"keyID,omitempty"`
	Objects  int    `json:"objects"`
	// InHistory counts values that were replaced or deleted, and not yet compacted.
	InHistory int `json:"inHistory"`
	// Compacted counts values that etcd has dropped, and that were still found: in its log, a base or free pages.
	Compacted int      `json:"compacted"`
	Keys      []string `json:"keys,omitempty"`
	State     KeyState `json:"state,omitempty"`
	// Why says what keeps the API server from decrypting them.
	Why string `json:"why,omitempty"`
	// Retiring marks the rows that --retire asks about.
	Retiring bool `json:"retiring,omitzero"`
}

// KeyState is what can be told of a row. Current, old and undecryptable take the configuration to tell.
type KeyState string

// The states.
const (
	CurrentKey KeyState = "current"   // new writes use it
	OldKey     KeyState = "old-key"   // they do not
	Exposed    KeyState = "plaintext" // in a resource that should be encrypted
	NoKeyName  KeyState = "damaged"   // the values do not say what they are under
	// Undecryptable values fail each read by an API server with the configuration.
	Undecryptable KeyState = "undecryptable"
)

// Retirement says whether a key is still needed.
type Retirement struct {
	Key       string `json:"key"`
	Objects   int    `json:"objects"`
	InHistory int    `json:"inHistory"`
	Compacted int    `json:"compacted"`
	// StillWrites names the resources that the configuration writes with it.
	StillWrites []string `json:"stillWrites,omitempty"`
	// Doubts give each reason why the count may be too low.
	Doubts []string `json:"doubts,omitempty"`
	// Migrations has the current StorageVersionMigration of each resource with an object under the key.
	Migrations []KeyMigration `json:"migrations,omitempty"`
	Next       ShortSteps     `json:"next,omitempty"`
}

// KeyMigration is a StorageVersionMigration, which also encrypts each object again.
type KeyMigration struct {
	Name     string `json:"name"`
	Resource string `json:"resource"`
	// State is Pending, Running, Succeeded or Failed. Message says it in words, with any reason.
	State   string `json:"state"`
	Message string `json:"message"`
}
