package report

// Undo says which changes a folder written by recover --undo takes back. It names fields, and holds no value.
type Undo struct {
	Header
	// Before is the good state.
	Before Source `json:"before"`
	Source Source `json:"source"`
	Path   string `json:"path"`
	By     string `json:"by,omitempty"`
	// Result is unknown if changes may be missing because something could not be read, and otherwise pass.
	Result  Result         `json:"result"`
	Changed []UndoneObject `json:"changed"`
	Left    []LeftChange   `json:"left"`
	// Created are deleted only on request. Deleted are not created again.
	Created []ObjectName `json:"created"`
	Deleted []ObjectName `json:"deleted"`
	Notes   []string     `json:"notes"`
	Steps   ShortSteps   `json:"steps"`
}

// UndoneObject is an object whose fields apply.sh sets back.
type UndoneObject struct {
	ObjectName
	Fields []string `json:"fields"`
	// File has their good and bad values, inside the folder.
	File string `json:"file"`
}

// LeftChange is a change that stays. With no field it is all of the object's.
type LeftChange struct {
	ObjectName
	Field string `json:"field,omitempty"`
	Why   string `json:"why"`
}
