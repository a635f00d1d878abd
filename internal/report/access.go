package report

// Access says who may do one thing, by the stored roles.
type Access struct {
	Header
	Source   Source         `json:"source"`
	Question AccessQuestion `json:"question"`
	// Complete is false if a role or a binding could not be read, or the store is damaged or salvaged. More subjects may then be allowed.
	Complete bool           `json:"complete"`
	Grants   []Grant        `json:"grants"`
	Unread   []UnreadPolicy `json:"unread,omitempty"`
	// Note warns of a question that may be misspelt.
	Note string `json:"note,omitempty"`
}

// AccessQuestion is a verb, and either a resource or a path.
type AccessQuestion struct {
	Verb        string `json:"verb"`
	Group       string `json:"group,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	// Name and Namespace are empty where any will do.
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Path      string `json:"path,omitempty"`
}

// Grant is one way in which one subject is allowed.
type Grant struct {
	Subject Named `json:"subject"`
	// Namespace is empty for a grant that holds in the whole cluster.
	Namespace string `json:"namespace,omitempty"`
	// Names is set if the grant holds only for the objects with these names.
	Names []string `json:"names,omitempty"`
	// Binding and Role are missing for system:masters, which the API server allows before it looks at roles.
	Binding Named `json:"binding,omitzero"`
	Role    Named `json:"role,omitzero"`
	// Wildcard is set if only a "*" in the role allows it.
	Wildcard bool `json:"wildcard"`
}

// Named is a subject, a role or a binding.
type Named struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Path returns "namespace/name", or the name alone.
func (n Named) Path() string {
	if n.Namespace == "" {
		return n.Name
	}
	return n.Namespace + "/" + n.Name
}

func (n Named) String() string { return n.Kind + " " + n.Path() }

// UnreadPolicy is a role or a binding that could not be read.
type UnreadPolicy struct {
	Named
	Why   string `json:"why"`
	Cause Cause  `json:"-"`
}
