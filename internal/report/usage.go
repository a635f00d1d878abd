package report

// Usage says where a store's bytes go.
type Usage struct {
	Header
	Source Source `json:"source"`
	By     string `json:"by"`
	Sort   string `json:"sort"`
	// Resource, Namespace and Selector are set where Total and Rows cover only those. Commas join several resources.
	Resource  string `json:"resource,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Selector  string `json:"selector,omitempty"`

	FileBytes int64 `json:"fileBytes"`
	FreeBytes int64 `json:"freeBytes"`
	// CompactableBytes is what a compaction would free inside the file. For kine it is an estimate.
	CompactableBytes int64 `json:"compactableBytes"`
	// QuotaBytes is 0 for a store that has none. QuotaAssumed says that it is only etcd's default.
	QuotaBytes   int64 `json:"quotaBytes"`
	QuotaAssumed bool  `json:"quotaAssumed"`
	NoSpace      bool  `json:"noSpace"`

	Total UsageRow `json:"total"`
	// Omitted counts the rows beyond a limit.
	Omitted int        `json:"omitted,omitzero"`
	Rows    []UsageRow `json:"rows,omitzero"`
}

// UsageRow counts the values of one resource, namespace, object, field or manager, without their keys.
type UsageRow struct {
	Name      string `json:"name"`
	Objects   int64  `json:"objects"`
	LiveBytes int64  `json:"liveBytes"`
	// HistoryBytes are in values that were replaced or deleted, and not yet compacted.
	HistoryBytes int64 `json:"historyBytes"`
	// Writes counts puts and deletions since the compact revision. A field has none.
	Writes int64 `json:"writes"`
	// These two are part of LiveBytes.
	ManagedFieldsBytes int64 `json:"managedFieldsBytes,omitzero"`
	LastAppliedBytes   int64 `json:"lastAppliedBytes,omitzero"`
}

// The ways to order rows, each with the largest first.
const (
	SortSize    = "size" // live and history together
	SortLive    = "live"
	SortHistory = "history"
	SortWrites  = "writes"
)

// Weight is the figure that an order goes by.
func (r *UsageRow) Weight(sort string) int64 {
	switch sort {
	case SortLive:
		return r.LiveBytes
	case SortHistory:
		return r.HistoryBytes
	case SortWrites:
		return r.Writes
	}
	return r.LiveBytes + r.HistoryBytes
}
