package report

// MigrationPlan says what a folder written by migrate will do.
type MigrationPlan struct {
	Header
	Source Source `json:"source"`
	// Path is empty if no plan is safe. The result is then fail, and otherwise pass.
	Path      string             `json:"path,omitempty"`
	Retire    string             `json:"retire,omitempty"`
	Result    Result             `json:"result"`
	Resources []PlannedMigration `json:"resources"`
	Notes     []string           `json:"notes"`
	Steps     ShortSteps         `json:"steps"`
}

// PlannedMigration is one CRD's part of a plan.
type PlannedMigration struct {
	Name    string `json:"name"`
	Target  string `json:"target,omitempty"`
	Objects int    `json:"objects"`
	Stale   int    `json:"stale"`
	// Does has what apply.sh does, in order, and Yours what it leaves to the user.
	Does  []string `json:"does"`
	Yours []string `json:"yours"`
	// Allowed has the harm that --allow accepts.
	Allowed []string `json:"allowed"`
	// LeftOut is set if no write is safe. Next then says what comes first.
	LeftOut bool       `json:"leftOut"`
	Next    ShortSteps `json:"next"`
}
