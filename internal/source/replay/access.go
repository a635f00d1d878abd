package replay

import (
	"bytes"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/auth"
	"go.uber.org/zap"
	"golang.org/x/crypto/bcrypt"
	"google.golang.org/protobuf/proto"

	"github.com/etcdscope/etcdscope/internal/source/index"
)

// access is etcd's own RBAC, over users and roles in memory. etcd logs a write before it asks
// whether the user may make it.
type access struct {
	store auth.AuthStore
	user  auth.AuthInfo
}

func newAccess(base index.View) (*access, error) {
	tokens, err := auth.NewTokenProvider(zap.NewNop(), "", nil, 0)
	if err != nil {
		return nil, err
	}
	settings := base.Bucket("auth")
	kept := &accounts{
		enabled: bytes.Equal(settings["authEnabled"], []byte{1}), revision: number(settings["authRevision"]),
		users: index.Bucket{}, roles: index.Bucket{},
	}
	maps.Copy(kept.users, base.Bucket("authUsers"))
	maps.Copy(kept.roles, base.Bucket("authRoles"))
	return &access{store: auth.NewAuthStore(zap.NewNop(), kept, tokens, bcrypt.MinCost)}, nil
}

func (a *access) identify(header *pb.RequestHeader) {
	a.user = auth.AuthInfo{Username: header.GetUsername(), Revision: header.GetAuthRevision()}
}

// administer applies a request that changes users or roles, and tells whether it was one.
// One that fails changes nothing, here as in etcd.
func (a *access) administer(r *pb.InternalRaftRequest) bool {
	var change func()
	switch s := a.store; {
	case r.AuthEnable != nil:
		change = func() { _ = s.AuthEnable() }
	case r.AuthDisable != nil:
		change = s.AuthDisable
	case r.AuthUserAdd != nil:
		change = ignoringResult(s.UserAdd, r.AuthUserAdd)
	case r.AuthUserDelete != nil:
		change = ignoringResult(s.UserDelete, r.AuthUserDelete)
	case r.AuthUserChangePassword != nil:
		change = ignoringResult(s.UserChangePassword, r.AuthUserChangePassword)
	case r.AuthUserGrantRole != nil:
		change = ignoringResult(s.UserGrantRole, r.AuthUserGrantRole)
	case r.AuthUserRevokeRole != nil:
		change = ignoringResult(s.UserRevokeRole, r.AuthUserRevokeRole)
	case r.AuthRoleAdd != nil:
		change = ignoringResult(s.RoleAdd, r.AuthRoleAdd)
	case r.AuthRoleGrantPermission != nil:
		change = ignoringResult(s.RoleGrantPermission, r.AuthRoleGrantPermission)
	case r.AuthRoleRevokePermission != nil:
		change = ignoringResult(s.RoleRevokePermission, r.AuthRoleRevokePermission)
	case r.AuthRoleDelete != nil:
		change = ignoringResult(s.RoleDelete, r.AuthRoleDelete)
	default:
		return false
	}
	if a.store.IsAdminPermitted(&a.user) == nil {
		change()
	}
	return true
}

func ignoringResult[Request, Response any](change func(Request) (Response, error), request Request) func() {
	return func() { _, _ = change(request) }
}

// allows tells whether the user may do all that a transaction holds, in both of its branches.
func (a *access) allows(txn *pb.TxnRequest, leases map[int64]map[string]bool) bool {
	if !a.store.IsAuthEnabled() {
		return true
	}
	mayRead := func(key, end []byte) bool { return a.store.IsRangePermitted(&a.user, key, end) == nil }
	deniedCompare := func(c *pb.Compare) bool { return !mayRead(c.Key, c.RangeEnd) }
	return !slices.ContainsFunc(txn.Compare, deniedCompare) && !anyOp(txn, func(op *pb.RequestOp) (denied bool) {
		if r := op.GetRequestRange(); r != nil {
			return !mayRead(r.Key, r.RangeEnd)
		}
		if r := op.GetRequestPut(); r != nil {
			return a.store.IsPutPermitted(&a.user, r.Key) != nil || !a.mayWriteAll(leases[r.Lease]) || r.PrevKv && !mayRead(r.Key, nil)
		}
		if r := op.GetRequestDeleteRange(); r != nil {
			return a.store.IsDeleteRangePermitted(&a.user, r.Key, r.RangeEnd) != nil || r.PrevKv && !mayRead(r.Key, r.RangeEnd)
		}
		return slices.ContainsFunc(op.GetRequestTxn().GetCompare(), deniedCompare)
	})
}

func (a *access) mayWriteAll(keys map[string]bool) bool {
	if len(keys) == 0 || a.store.IsAdminPermitted(&a.user) == nil {
		return true
	}
	for key := range keys {
		if a.store.IsPutPermitted(&a.user, []byte(key)) != nil {
			return false
		}
	}
	return true
}

// accounts is an auth.AuthBackend for one goroutine. It keeps users and roles encoded, since the
// store changes what it is given.
type accounts struct {
	enabled      bool
	revision     uint64
	users, roles index.Bucket
}

func (a *accounts) CreateAuthBuckets()        {}
func (a *accounts) ForceCommit()              {}
func (a *accounts) Lock()                     {}
func (a *accounts) Unlock()                   {}
func (a *accounts) RLock()                    {}
func (a *accounts) RUnlock()                  {}
func (a *accounts) ReadTx() auth.AuthReadTx   { return a }
func (a *accounts) BatchTx() auth.AuthBatchTx { return a }

func (a *accounts) UnsafeReadAuthEnabled() bool            { return a.enabled }
func (a *accounts) UnsafeSaveAuthEnabled(enabled bool)     { a.enabled = enabled }
func (a *accounts) UnsafeReadAuthRevision() uint64         { return a.revision }
func (a *accounts) UnsafeSaveAuthRevision(revision uint64) { a.revision = revision }

func (a *accounts) GetUser(name string) *authpb.User       { return load[authpb.User](a.users, name) }
func (a *accounts) GetAllUsers() []*authpb.User            { return loadAll[authpb.User](a.users) }
func (a *accounts) UnsafeGetUser(name string) *authpb.User { return a.GetUser(name) }
func (a *accounts) UnsafeGetAllUsers() []*authpb.User      { return a.GetAllUsers() }
func (a *accounts) UnsafePutUser(user *authpb.User)        { save(a.users, user.Name, user) }
func (a *accounts) UnsafeDeleteUser(name string)           { delete(a.users, name) }

func (a *accounts) GetRole(name string) *authpb.Role       { return load[authpb.Role](a.roles, name) }
func (a *accounts) GetAllRoles() []*authpb.Role            { return loadAll[authpb.Role](a.roles) }
func (a *accounts) UnsafeGetRole(name string) *authpb.Role { return a.GetRole(name) }
func (a *accounts) UnsafeGetAllRoles() []*authpb.Role      { return a.GetAllRoles() }
func (a *accounts) UnsafePutRole(role *authpb.Role)        { save(a.roles, role.Name, role) }
func (a *accounts) UnsafeDeleteRole(name string)           { delete(a.roles, name) }

type message[T any] interface {
	*T
	proto.Message
}

func load[T any, M message[T]](bucket index.Bucket, name string) *T {
	var value T
	if encoded, found := bucket[name]; !found || proto.Unmarshal(encoded, M(&value)) != nil {
		return nil
	}
	return &value
}

func loadAll[T any, M message[T]](bucket index.Bucket) (all []*T) {
	for _, name := range slices.Sorted(maps.Keys(bucket)) {
		if value := load[T, M](bucket, name); value != nil {
			all = append(all, value)
		}
	}
	return all
}

func save(bucket index.Bucket, name []byte, value proto.Message) {
	bucket[string(name)], _ = proto.Marshal(value) // Its strings were decoded from protobuf, so they are valid.
}
