// Package kmstest runs a KMS plugin that speaks both v1 and v2 on a Unix socket.
package kmstest

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	kmsv1 "k8s.io/kms/apis/v1beta1"
	kmsv2 "k8s.io/kms/apis/v2"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// KeyID is the one key of a plugin.
const KeyID = "key-1"

const annotation = "region.kms.example.com"

// Plugin is a running plugin. It stops when the test ends.
type Plugin struct {
	Endpoint string
	// Hang keeps Decrypt from answering, and Refuse makes it fail.
	Hang, Refuse atomic.Bool

	key   cipher.AEAD
	mu    sync.Mutex
	calls map[string]int
}

// Start runs a plugin with a new key.
func Start(t testing.TB) *Plugin {
	t.Helper()
	block, err := aes.NewCipher([]byte(rand.Text()[:aes.BlockSize]))
	testkit.Check(t, err)
	p := &Plugin{calls: map[string]int{}}
	p.key, err = cipher.NewGCMWithRandomNonce(block)
	testkit.Check(t, err)
	p.Endpoint = p.listen(t)
	return p
}

// Twin runs a plugin with the same key on another socket, so that its calls are counted apart.
func (p *Plugin) Twin(t testing.TB) *Plugin {
	twin := &Plugin{key: p.key, calls: map[string]int{}}
	twin.Endpoint = twin.listen(t)
	return twin
}

func (p *Plugin) listen(t testing.TB) (endpoint string) {
	folder, err := os.MkdirTemp("", "kms") //nolint:usetesting // t.TempDir can be too long for a socket's name
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, os.RemoveAll(folder)) })
	listener, err := net.Listen("unix", filepath.Join(folder, "socket"))
	testkit.Check(t, err)
	server := grpc.NewServer(grpc.UnaryInterceptor(p.intercept))
	kmsv1.RegisterKeyManagementServiceServer(server, &v1{plugin: p})
	kmsv2.RegisterKeyManagementServiceServer(server, &v2{plugin: p})
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return "unix://" + listener.Addr().String()
}

// Calls returns how often each method was called since the last time.
func (p *Plugin) Calls() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	calls := p.calls
	p.calls = map[string]int{}
	return calls
}

func (p *Plugin) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	method := path.Base(info.FullMethod)
	p.mu.Lock()
	p.calls[method]++
	p.mu.Unlock()
	switch {
	case method == "Decrypt" && p.Hang.Load():
		<-ctx.Done()
		return nil, ctx.Err()
	case method == "Decrypt" && p.Refuse.Load():
		return nil, errors.New("the key is disabled; request " + rand.Text())
	}
	return handle(ctx, request)
}

type v1 struct {
	kmsv1.UnimplementedKeyManagementServiceServer
	plugin *Plugin
}

func (*v1) Version(context.Context, *kmsv1.VersionRequest) (*kmsv1.VersionResponse, error) {
	return &kmsv1.VersionResponse{Version: "v1beta1"}, nil
}

func (s *v1) Encrypt(_ context.Context, r *kmsv1.EncryptRequest) (*kmsv1.EncryptResponse, error) {
	return &kmsv1.EncryptResponse{Cipher: s.plugin.key.Seal(nil, nil, r.Plain, []byte(r.Version))}, nil
}

func (s *v1) Decrypt(_ context.Context, r *kmsv1.DecryptRequest) (*kmsv1.DecryptResponse, error) {
	plain, err := s.plugin.key.Open(nil, nil, r.Cipher, []byte(r.Version))
	return &kmsv1.DecryptResponse{Plain: plain}, err
}

type v2 struct {
	kmsv2.UnimplementedKeyManagementServiceServer
	plugin *Plugin
}

func (*v2) Status(context.Context, *kmsv2.StatusRequest) (*kmsv2.StatusResponse, error) {
	return &kmsv2.StatusResponse{Version: "v2", Healthz: "ok", KeyId: KeyID}, nil
}

// Encrypt binds the key id and an annotation to the ciphertext, so that Decrypt needs both back.
func (s *v2) Encrypt(_ context.Context, r *kmsv2.EncryptRequest) (*kmsv2.EncryptResponse, error) {
	return &kmsv2.EncryptResponse{
		Ciphertext: s.plugin.key.Seal(nil, nil, r.Plaintext, []byte(KeyID+"north")),
		KeyId:      KeyID, Annotations: map[string][]byte{annotation: []byte("north")},
	}, nil
}

func (s *v2) Decrypt(_ context.Context, r *kmsv2.DecryptRequest) (*kmsv2.DecryptResponse, error) {
	plain, err := s.plugin.key.Open(nil, nil, r.Ciphertext, append([]byte(r.KeyId), r.Annotations[annotation]...))
	return &kmsv2.DecryptResponse{Plaintext: plain}, err
}
