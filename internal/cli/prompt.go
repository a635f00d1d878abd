package cli

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/term"

	"github.com/etcdscope/etcdscope/internal/fault"
)

// askSecret reads a password or passphrase from the terminal, without echo.
func (a *app) askSecret(ctx context.Context, what, hint string) (string, error) {
	fd, ok := terminal(a.Stdin)
	if !ok {
		return "", fault.Errorf(hint, "the %s is needed, and there is no terminal to ask on", what)
	}
	echoing, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(a.Stderr, "%s: ", what)
	defer fmt.Fprintln(a.Stderr)
	var secret []byte
	answered := make(chan error, 1)
	go func() {
		var err error
		secret, err = term.ReadPassword(fd)
		answered <- err
	}()
	select {
	case err := <-answered:
		return string(secret), err
	case <-ctx.Done():
		return "", errors.Join(ctx.Err(), term.Restore(fd, echoing))
	}
}
