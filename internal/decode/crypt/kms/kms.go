// Package kms asks a KMS plugin to unwrap data keys. It dials the plugin's Unix socket and nothing
// else, and Decrypt is the only method that it calls.
package kms

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/uuid"
	kmsv1 "k8s.io/kms/apis/v1beta1"
	kmsv2 "k8s.io/kms/apis/v2"
	"k8s.io/kms/pkg/util"
)

const (
	// maxSilences is how many calls in a row may go unanswered. KMS v1 has a data key per value,
	// so a plugin that hangs would otherwise cost one deadline for each.
	maxSilences     = 3
	maxAnswerBytes  = 64 << 10
	maxMessageRunes = 200
)

// ErrRefused marks an answer that the API server would get too, unlike a plugin that we cannot reach.
var ErrRefused = errors.New("its KMS plugin refuses the data key")

// Config is a kms provider of an EncryptionConfiguration.
type Config struct {
	// APIVersion is "v1" or "v2".
	APIVersion, Endpoint string
	Timeout              time.Duration
}

// WrappedKey is a data key as a value carries it. KMS v1 has the ciphertext alone.
type WrappedKey struct {
	Ciphertext  []byte
	KeyID       string
	Annotations map[string][]byte
}

// Plugin is a client of one plugin. It is safe for concurrent use.
type Plugin struct {
	config     Config
	lifetime   context.Context
	connection *grpc.ClientConn

	mu       sync.Mutex
	answers  map[[sha256.Size]byte]func() ([]byte, error)
	silences int
	// silence and refusal are the first of their kind. A plugin may word each one differently,
	// and values that fail alike must be counted together.
	silence, refusal error
}

// New connects at the first call. Calls fail once ctx has ended.
func New(ctx context.Context, config Config) (*Plugin, error) {
	if config.APIVersion != "v1" && config.APIVersion != "v2" {
		return nil, fmt.Errorf("its apiVersion is %q, and not v1 or v2", config.APIVersion)
	}
	socket, err := util.ParseEndpoint(config.Endpoint)
	if err != nil {
		return nil, err
	}
	connection, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
	if err != nil {
		return nil, err
	}
	return &Plugin{config: config, lifetime: ctx, connection: connection, answers: map[[sha256.Size]byte]func() ([]byte, error){}}, nil
}

// Close ends the connection.
func (p *Plugin) Close() error { return p.connection.Close() }

// Unwrap returns a data key, which must not be changed. The plugin is asked once for each.
func (p *Plugin) Unwrap(key WrappedKey) ([]byte, error) {
	request := &kmsv2.DecryptRequest{Ciphertext: key.Ciphertext, KeyId: key.KeyID, Annotations: key.Annotations}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(encoded)
	p.mu.Lock()
	answer := p.answers[id]
	if answer == nil && p.silences >= maxSilences {
		defer p.mu.Unlock()
		return nil, p.silence
	}
	if answer == nil {
		answer = sync.OnceValues(func() ([]byte, error) {
			plain, err := p.decrypt(request)
			return plain, p.record(err)
		})
		p.answers[id] = answer
	}
	p.mu.Unlock()
	return answer()
}

func (p *Plugin) decrypt(request *kmsv2.DecryptRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(p.lifetime, p.config.Timeout)
	defer cancel()
	if p.config.APIVersion == "v1" {
		answer, err := kmsv1.NewKeyManagementServiceClient(p.connection).Decrypt(ctx, &kmsv1.DecryptRequest{Version: "v1beta1", Cipher: request.Ciphertext})
		return answer.GetPlain(), err
	}
	request.Uid = string(uuid.NewUUID())
	answer, err := kmsv2.NewKeyManagementServiceClient(p.connection).Decrypt(ctx, request)
	return answer.GetPlaintext(), err
}

// record counts the outcome of a call, and words its error.
func (p *Plugin) record(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	outcome := status.Convert(err)
	message := strings.Join(strings.Fields(outcome.Message()), " ")
	switch outcome.Code() {
	case codes.OK:
		p.silences = 0
		return nil
	case codes.DeadlineExceeded:
		message = "no answer within " + p.config.Timeout.String()
	case codes.Unavailable, codes.Canceled, codes.ResourceExhausted, codes.Unimplemented:
	default:
		if p.silences = 0; p.refusal == nil {
			p.refusal = fmt.Errorf("%w: %.*s", ErrRefused, maxMessageRunes, message)
		}
		return p.refusal
	}
	if p.silences++; p.silence == nil {
		p.silence = fmt.Errorf("its KMS plugin at %s cannot be asked: %.*s", p.config.Endpoint, maxMessageRunes, message)
	}
	return p.silence
}
