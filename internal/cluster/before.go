package cluster

import (
	"context"
	"fmt"
)

// OpenBefore opens the earlier state of a comparison, and says in an error which of the two failed.
// With no target it returns nil.
func OpenBefore(ctx context.Context, target *Target) (*Cluster, error) {
	if target == nil {
		return nil, nil
	}
	before, err := Open(ctx, *target)
	if err != nil {
		return nil, fmt.Errorf("BEFORE: %w", err)
	}
	return before, nil
}
