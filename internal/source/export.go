package source

import "context"

// Exporter is a View that gives all that a new snapshot needs.
type Exporter interface {
	// Export visits every live key, in byte order.
	Export(ctx context.Context, visit func(Record, Attributes) error) error
	// Leases returns the leases that the store knows of. A key may name one that is not among them.
	Leases(ctx context.Context) ([]Lease, error)
}

// Attributes are the parts of a record that only etcd itself uses.
type Attributes struct {
	Version int64 // the count of writes since the key was created; 0 if the store keeps none
	Lease   int64 // the lease's id, or 0
}

// Lease deletes its keys when it runs out.
type Lease struct {
	ID  int64
	TTL int64 // in seconds, as granted
}
