package live

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/etcdscope/etcdscope/internal/testkit/etcdtest"
)

func TestOnlyReadsPass(t *testing.T) {
	t.Parallel()
	server := etcdtest.Start(t)
	client := dial(t, Config{Endpoints: []string{server.Endpoint}}).current.Load().client

	if _, err := client.Put(t.Context(), "/registry/pods/a/b", "x"); !errors.Is(err, errNotARead) || server.Revision() != 1 {
		t.Errorf("Put returned %v and left revision %d", err, server.Revision())
	}

	var passed []string
	for _, service := range []*grpc.ServiceDesc{
		&pb.KV_ServiceDesc, &pb.Watch_ServiceDesc, &pb.Lease_ServiceDesc, &pb.Cluster_ServiceDesc, &pb.Maintenance_ServiceDesc, &pb.Auth_ServiceDesc,
	} {
		prefix := "/" + service.ServiceName + "/"
		for _, method := range service.Methods {
			err := client.ActiveConnection().Invoke(t.Context(), prefix+method.MethodName, &pb.StatusRequest{}, &pb.StatusResponse{})
			if !errors.Is(err, errNotARead) {
				passed = append(passed, method.MethodName)
			}
		}
		for _, stream := range service.Streams {
			if _, err := client.ActiveConnection().NewStream(t.Context(), &stream, prefix+stream.StreamName); !errors.Is(err, errNotARead) {
				passed = append(passed, stream.StreamName)
			}
		}
	}
	slices.Sort(passed)
	if diff := cmp.Diff([]string{"Authenticate", "Range", "RangeStream", "Snapshot", "Status", "Watch"}, passed); diff != "" {
		t.Errorf("of all etcd's methods, these passed:\n%s", diff)
	}
}
