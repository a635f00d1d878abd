package live

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// readMethods are all that may leave this process. Txn and Alarm can read too, but they can also write.
var readMethods = []string{
	pb.KV_Range_FullMethodName,
	pb.KV_RangeStream_FullMethodName,
	pb.Watch_Watch_FullMethodName,
	pb.Maintenance_Status_FullMethodName,
	pb.Maintenance_Snapshot_FullMethodName,
	pb.Auth_Authenticate_FullMethodName,
}

var errNotARead = errors.New("etcdscope only reads")

// admit also makes each call fail at once, with the cause, when there is no connection.
// The etcd client would have it wait for one, and then report nothing but a timeout.
func admit(method string, options []grpc.CallOption) ([]grpc.CallOption, error) {
	if !slices.Contains(readMethods, method) {
		return nil, fmt.Errorf("%w: %s is refused", errNotARead, method)
	}
	return append(slices.Clip(options), grpc.WaitForReady(false)), nil
}

func readOnlyUnary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	options, err := admit(method, options)
	if err != nil {
		return err
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

func readOnlyStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	options, err := admit(method, options)
	if err != nil {
		return nil, err
	}
	return open(ctx, desc, conn, method, options...)
}
