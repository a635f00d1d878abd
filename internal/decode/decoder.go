package decode

import (
	"bytes"
	"errors"

	"github.com/etcdscope/etcdscope/internal/decode/crypt"
	"github.com/etcdscope/etcdscope/internal/limit"
)

const (
	protobufMagic = "k8s\x00"
	cborMagic     = "\xd9\xd9\xf7"
)

var (
	errEmpty    = errors.New("the value is empty")
	errEncoding = errors.New("the value is not JSON, protobuf or CBOR")
)

// Decoder reads one value after another, reusing its memory. Each goroutine needs its own.
type Decoder struct {
	keys  *crypt.Keyring
	value Value
	json  jsonReader
	names names
	kinds map[TypeName]*kind

	decrypted, bodyBuffer, pathBuffer []byte
	// opening is that of the latest encrypted value.
	opening   crypt.Result
	managers  []TypeName
	unusedIDs []ObjectID
}

// NewDecoder returns a Decoder that opens encrypted values with keys, which may be nil.
func NewDecoder(keys *crypt.Keyring) *Decoder {
	return &Decoder{keys: keys, names: names{}, kinds: map[TypeName]*kind{}}
}

// Read decodes the value stored under key, and checks it for damage at any depth.
// It allocates nothing for protobuf and for custom resources in JSON.
func (d *Decoder) Read(key, stored []byte) *Value { return d.read(key, stored, true) }

// Peek is Read without the check of a built-in's body against its type.
func (d *Decoder) Peek(key, stored []byte) *Value { return d.read(key, stored, false) }

func (d *Decoder) read(key, stored []byte, deep bool) *Value {
	v := &d.value
	v.Meta.reset()
	*v = Value{Encoding: Unknown, Plain: stored, Meta: v.Meta, decoder: d}
	if len(stored) > MaxValueBytes {
		v.Err = errTooLarge
		return v
	}
	if crypt.Encrypted(stored) && !v.decrypt(key) {
		return v
	}
	switch {
	case len(v.Plain) == 0:
		v.Err = errEmpty
	case bytes.HasPrefix(v.Plain, []byte(protobufMagic)):
		v.Encoding = Protobuf
		v.Err = v.readProtobuf(deep)
	case bytes.HasPrefix(v.Plain, []byte(cborMagic)):
		v.Encoding = CBOR
		v.Err = v.readCBOR(deep)
	case v.Plain[0] == '{' || bytes.HasPrefix(bytes.TrimLeft(v.Plain, " \t\r\n"), []byte("{")):
		v.Encoding = JSON
		if v.Err = limit.CheckJSON(v.Plain); v.Err == nil {
			v.Err = v.readJSON(v.Plain, deep)
		}
	case looksLikeYAML(v.Plain):
		v.Encoding = YAML
		v.Err = v.readYAML(deep)
	default:
		v.Err = errEncoding
	}
	return v
}

func (v *Value) decrypt(key []byte) (opened bool) {
	d := v.decoder
	result := d.keys.Open(d.decrypted, key, v.Plain)
	d.opening = result
	v.Encryption, v.Plain, v.Sealed, v.Err = new(result.Label), result.Plain, result.Sealed, result.Err
	if v.Sealed != "" || v.Err != nil {
		v.Encoding = Encrypted
		return false
	}
	d.decrypted = v.Plain
	return true
}

// Opening returns what came of decrypting the value. For plaintext that is the zero Result.
func (v *Value) Opening() crypt.Result {
	if v.Encryption == nil {
		return crypt.Result{}
	}
	return v.decoder.opening
}

// TrimNewline drops the newline that etcdctl prints after a value, unless it is the value's own last byte.
func TrimNewline(key, raw []byte, keys *crypt.Keyring) []byte {
	trimmed, found := bytes.CutSuffix(raw, []byte("\n"))
	if !found {
		return raw
	}
	d := NewDecoder(keys)
	without := d.Read(key, trimmed).legibility()
	whole := d.Read(key, raw)
	var extra bool
	switch {
	case without != whole.legibility():
		extra = without > whole.legibility()
	case whole.Encryption != nil:
		extra = crypt.Overlong(raw)
	case whole.Encoding == JSON:
		// The API server ends JSON with one newline of its own.
		extra = bytes.HasSuffix(trimmed, []byte("\n"))
	default:
		extra = whole.Err != nil
	}
	if extra {
		return trimmed
	}
	return raw
}

// legibility ranks how far reading got.
func (v *Value) legibility() int {
	switch {
	case v.Sealed != "":
		return 1
	case v.Err == nil:
		return 3
	case v.Encryption != nil && v.Encoding != Encrypted:
		return 2
	}
	return 0
}
