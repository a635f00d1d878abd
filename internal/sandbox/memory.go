package sandbox

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
)

// memoryBytes is enough for the requests about one object, which come together.
const memoryBytes = 8 << 20

// Memory has a webhook's latest answers. Upstream asks for the same conversion again and again,
// and each call may have to go through a port-forward. The zero value is empty. It is for one goroutine at a time.
type Memory struct {
	answers map[[sha256.Size]byte]remembered
	size    int
}

type remembered struct{ uid, answer []byte }

// question parts a ConversionReview into its UID, which is new each time, and a hash of the rest.
func question(webhook string, review []byte) (uid []byte, rest [sha256.Size]byte) {
	var parsed struct{ Request struct{ UID string } }
	_ = json.Unmarshal(review, &parsed) // upstream has just written it
	uid = []byte(parsed.Request.UID)
	return uid, sha256.Sum256(append([]byte(webhook), bytes.Replace(review, uid, nil, 1)...))
}

func (m *Memory) recall(webhook string, review []byte) (answer []byte, known bool) {
	uid, rest := question(webhook, review)
	earlier, known := m.answers[rest]
	if !known {
		return nil, false
	}
	return bytes.ReplaceAll(earlier.answer, earlier.uid, uid), true
}

func (m *Memory) keep(webhook string, review, answer []byte) {
	if m.size += len(answer); m.answers == nil || m.size > memoryBytes {
		m.answers, m.size = map[[sha256.Size]byte]remembered{}, len(answer)
	}
	uid, rest := question(webhook, review)
	m.answers[rest] = remembered{uid, answer}
}
