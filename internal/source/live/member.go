package live

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// member is a connection to one endpoint.
type member struct {
	endpoint  string
	client    *clientv3.Client
	clusterID uint64
	id        uint64
	kine      bool

	askedForCertificate atomic.Bool
	cannotStream        atomic.Bool
}

// The generated clients are used because the wrappers around them retry without end, and join the
// fragments of a watch in memory.
func (m *member) kv() pb.KVClient       { return pb.NewKVClient(m.client.ActiveConnection()) }
func (m *member) watch() pb.WatchClient { return pb.NewWatchClient(m.client.ActiveConnection()) }
func (m *member) maintenance() pb.MaintenanceClient {
	return pb.NewMaintenanceClient(m.client.ActiveConnection())
}

// headStart is how long an endpoint has to itself before the next one is tried beside it.
const headStart = 300 * time.Millisecond

// connect returns the first of the endpoints that is fit to read from.
func (s *Store) connect(ctx context.Context, endpoints []string) (*member, error) {
	limited, cancel := context.WithTimeout(ctx, s.config.DialTimeout)
	defer cancel()
	fit, failed := make(chan *member), make(chan int, len(endpoints))
	failures := make([]error, len(endpoints))
	returned := make(chan struct{})
	defer close(returned)
	try := func(i int) {
		m, err := s.open(limited, endpoints[i])
		if err != nil {
			failures[i] = err
			failed <- i
			return
		}
		select {
		case fit <- m:
		case <-returned:
			_ = m.client.Close()
		}
	}
	for started, ended := 0, 0; ended < len(endpoints); {
		if started < len(endpoints) {
			go try(started)
			started++
		}
		select {
		case m := <-fit:
			return m, nil
		case <-failed:
			ended++
		case <-time.After(headStart):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, cmp.Or(ctx.Err(), joinFailures(failures))
}

func (s *Store) open(ctx context.Context, endpoint string) (*member, error) {
	m := &member{endpoint: endpoint}
	config := clientv3.Config{
		Endpoints: []string{endpoint}, Username: s.config.User, Password: s.config.Password,
		DialTimeout: s.config.DialTimeout, Logger: zap.NewNop(),
		MaxUnaryRetries: 2, // the second try follows a new login, when the token has expired
		DialOptions: []grpc.DialOption{
			grpc.WithChainUnaryInterceptor(readOnlyUnary), grpc.WithChainStreamInterceptor(readOnlyStream),
			grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
			grpc.WithStaticStreamWindowSize(2 * pageBytes), grpc.WithStaticConnWindowSize(8 * pageBytes),
			grpc.WithReadBufferSize(256 << 10),
		},
	}
	if s.config.usesTLS(endpoint) {
		config.TLS = &tls.Config{
			RootCAs: s.credentials.roots, InsecureSkipVerify: s.config.InsecureSkipVerify,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				m.askedForCertificate.Store(true)
				return &s.credentials.own, nil
			},
		}
	}
	var err error
	if m.client, err = clientv3.New(config); err != nil {
		return nil, s.explainDial(m, err)
	}
	if err := s.examine(ctx, m); err != nil {
		_ = m.client.Close()
		return nil, s.explainDial(m, err)
	}
	return m, nil
}

var (
	errNoQuorum     = errors.New("no quorum")
	errOtherCluster = errors.New("another cluster")
)

// examine asks the member alone before it asks for the cluster's agreement, so that a member that
// is dead can be told from one that has lost its peers.
func (s *Store) examine(ctx context.Context, m *member) error {
	alone, err := m.kv().Range(ctx, &pb.RangeRequest{Key: s.probeKey(), Serializable: true})
	if err != nil && strings.Contains(err.Error(), "serializable") {
		m.kine, err = true, checkKine(ctx, m)
	}
	m.clusterID, m.id = alone.GetHeader().GetClusterId(), alone.GetHeader().GetMemberId()
	if err != nil {
		return err
	}
	if first := s.current.Load(); first != nil && first.clusterID != m.clusterID {
		return errOtherCluster
	}
	for !m.kine && !s.config.Serializable {
		_, err := m.kv().Range(ctx, &pb.RangeRequest{Key: s.probeKey()})
		if !transient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return errNoQuorum
		case <-time.After(100 * time.Millisecond): // an election may be under way
		}
	}
	return nil
}

// probeKey is a key that the user may read, for questions whose answer is in the header.
func (s *Store) probeKey() []byte { return []byte(cmp.Or(s.config.Prefix, "/") + "etcdscope") }

// transient reports whether another try, or another member, might succeed.
func transient(err error) bool {
	// Canceled is what calls get when another goroutine has given up on their member.
	code := status.Code(err)
	return timedOut(err) || code == codes.Unavailable || code == codes.Canceled
}

func timedOut(err error) bool {
	// etcd may notice the deadline first, and then reports it as text alone.
	return err != nil && (status.Code(err) == codes.DeadlineExceeded || strings.Contains(err.Error(), context.DeadlineExceeded.Error()))
}
