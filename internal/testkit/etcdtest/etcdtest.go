// Package etcdtest runs a real etcd inside the test process, on loopback.
package etcdtest

import (
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

// Server is one running member. It stops when the test ends.
type Server struct {
	Endpoint string // such as http://127.0.0.1:34567
	Client   *clientv3.Client
	Dir      string // the data directory
	Etcd     *embed.Etcd

	grpc atomic.Pointer[grpc.Server]
	stop sync.Once
	// Watches counts the watch streams that clients have opened.
	Watches atomic.Int64
}

// Option changes a member's configuration before it starts.
type Option func(*embed.Config)

// MutualTLS makes a member serve TLS and demand a client certificate.
func MutualTLS(ca *CA, server Pair) Option {
	return func(config *embed.Config) {
		config.ListenClientUrls[0].Scheme = "https"
		config.ClientTLSInfo = transport.TLSInfo{CertFile: server.Cert, KeyFile: server.Key, TrustedCAFile: ca.Cert, ClientCertAuth: true}
	}
}

// Start runs an etcd of one member.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	return Cluster(t, 1, options...)[0]
}

// Cluster runs an etcd of several members.
func Cluster(t testing.TB, size int, options ...Option) []*Server {
	t.Helper()
	var configs []*embed.Config
	var peers []string
	for i := range size {
		config := memberConfig(t, "member"+strconv.Itoa(i), size)
		for _, option := range options {
			option(config)
		}
		configs = append(configs, config)
		peers = append(peers, config.Name+"="+config.AdvertisePeerUrls[0].String())
	}
	var servers []*Server
	var starting errgroup.Group
	for _, config := range configs {
		server := &Server{Dir: config.Dir}
		servers = append(servers, server)
		config.InitialCluster, config.ServiceRegister = strings.Join(peers, ","), server.grpc.Store
		config.GRPCAdditionalServerOptions = append(config.GRPCAdditionalServerOptions, grpc.ChainStreamInterceptor(server.countWatches))
		starting.Go(func() (err error) {
			server.Etcd, err = embed.StartEtcd(config)
			return err
		})
	}
	testkit.Check(t, starting.Wait())
	for _, server := range servers {
		server.await(t)
	}
	return servers
}

func (s *Server) countWatches(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if info.FullMethod == "/etcdserverpb.Watch/Watch" {
		s.Watches.Add(1)
	}
	return handle(service, stream)
}

func memberConfig(t testing.TB, name string, size int) *embed.Config {
	config := embed.NewConfig()
	config.Name, config.Dir = name, filepath.Join(t.TempDir(), "etcd")
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	config.UnsafeNoFsync, config.EnableGRPCGateway = true, false
	config.BcryptCost = 4
	config.GRPCAdditionalServerOptions = []grpc.ServerOption{grpc.WaitForHandlers(true)}
	config.TickMs, config.ElectionMs = 10, 100
	// A lone member has no peer that needs its port in advance, so the kernel picks it.
	peer := "127.0.0.1:0"
	if size > 1 {
		config.TickMs, config.ElectionMs = 50, 500
		peer = FreeAddress(t)
	}
	config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: peer}}
	config.ListenClientUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.AdvertisePeerUrls, config.AdvertiseClientUrls = config.ListenPeerUrls, config.ListenClientUrls
	return config
}

func (s *Server) await(t testing.TB) {
	t.Helper()
	config := s.Etcd.Config()
	s.Endpoint = config.ListenClientUrls[0].Scheme + "://" + s.Etcd.Clients[0].Addr().String()
	select {
	case <-s.Etcd.Server.ReadyNotify():
	case <-time.After(time.Minute):
		t.Fatal("etcd did not become ready")
	}
	if config.ClientTLSInfo.Empty() {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.Endpoint}, Logger: zap.NewNop(), MaxCallSendMsgSize: 16 << 20})
		testkit.Check(t, err)
		s.Client = client
	} else {
		// In process, so that it works even where the test made the certificates unusable.
		s.Client = v3client.New(s.Etcd.Server)
	}
	t.Cleanup(s.Stop)
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// Stop ends the member at once and unlocks its data directory.
func (s *Server) Stop() {
	s.stop.Do(func() {
		_ = s.Client.Close()
		// Calls in flight are cut, as by a crash. They must end before the database closes under them.
		if server := s.grpc.Load(); server != nil {
			server.Stop()
		}
		s.Etcd.Server.HardStop()
		s.Etcd.Close()
	})
}

// Restart starts a stopped member of a Cluster again, from its data directory.
func (s *Server) Restart(t testing.TB) *Server {
	t.Helper()
	again, config := &Server{Dir: s.Dir}, s.Etcd.Config()
	config.ServiceRegister = again.grpc.Store
	var err error
	again.Etcd, err = embed.StartEtcd(&config)
	testkit.Check(t, err)
	again.await(t)
	return again
}

// Login returns a client of one of etcd's users.
func (s *Server) Login(t testing.TB, user, password string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.Endpoint}, Logger: zap.NewNop(), Username: user, Password: password})
	testkit.Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Snapshot saves a snapshot with its checksum and returns the path.
func (s *Server) Snapshot(t testing.TB) string {
	t.Helper()
	response, err := s.Client.SnapshotWithVersion(t.Context())
	testkit.Check(t, err)
	defer response.Snapshot.Close()
	file, err := os.Create(filepath.Join(t.TempDir(), "snapshot.db"))
	testkit.Check(t, err)
	_, err = io.Copy(file, response.Snapshot)
	testkit.Check(t, err)
	testkit.Check(t, file.Close())
	return file.Name()
}

// Revision returns the store's newest revision.
func (s *Server) Revision() int64 { return s.Etcd.Server.KV().Rev() }
