// Package fault gives errors the form that users see: one line of cause and one of hint.
package fault

import (
	"errors"
	"fmt"
)

type hinted struct {
	cause error
	hint  string
}

func (h *hinted) Error() string { return h.cause.Error() }
func (h *hinted) Unwrap() error { return h.cause }

// WithHint attaches what the user can do about cause.
func WithHint(cause error, hint string) error {
	return &hinted{cause, hint}
}

// Errorf is fmt.Errorf with a hint.
func Errorf(hint, format string, args ...any) error {
	return WithHint(fmt.Errorf(format, args...), hint)
}

// Hint returns the outermost hint in err's chain, or "".
func Hint(err error) string {
	if h, ok := errors.AsType[*hinted](err); ok {
		return h.hint
	}
	return ""
}
