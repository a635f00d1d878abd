package serve

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/etcdscope/etcdscope/internal/testkit"
)

func TestARequestThatFindsNoRoomInTimeGets429(t *testing.T) {
	b := newBudget()
	first, second, third := &share{budget: b}, &share{budget: b}, &share{budget: b}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	testkit.Check(t, first.grow(late, budgetBytes/2))
	testkit.Check(t, second.grow(late, budgetBytes/2))
	if err := third.grow(late, 1); !apierrors.IsTooManyRequests(err) {
		t.Errorf("with no room: %v", err)
	}
	testkit.Check(t, first.grow(late, 2*budgetBytes))
	if err := second.grow(late, 2*budgetBytes); !apierrors.IsTooManyRequests(err) {
		t.Errorf("a second overdraft: %v", err)
	}
	testkit.Check(t, third.grow(late, 1))
	first.release()
	testkit.Check(t, second.grow(late, 2*budgetBytes))
}
