package serve

import (
	"context"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// budgetBytes bounds the stored values that all lists and watches have read and not yet sent.
	budgetBytes = 48 << 20
	maxDecoders = 8
	// patience is how long a client may read nothing while others wait.
	patience = 5 * time.Second
)

// budget hands out room in the order of asking.
type budget struct {
	room *semaphore.Weighted
	// overdraft lets one list at a time outgrow the room. Lists that cannot end early would else wait for each other.
	overdraft *semaphore.Weighted
	waiting   atomic.Int64
	// decoders has a place for each job that is being decoded, since its objects then take many times their size.
	decoders chan struct{}
}

func newBudget() *budget {
	return &budget{
		room: semaphore.NewWeighted(budgetBytes), overdraft: semaphore.NewWeighted(1),
		decoders: make(chan struct{}, min(runtime.GOMAXPROCS(0), maxDecoders)),
	}
}

var errBusy = apierrors.NewTooManyRequests("too many lists and watches are being answered; try again later", 1)

func (b *budget) wait(ctx context.Context, on *semaphore.Weighted, amount int) error {
	if on.TryAcquire(int64(amount)) {
		return nil
	}
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if on.Acquire(ctx, int64(amount)) != nil {
		return errBusy
	}
	return nil
}

// share is what one request holds of the budget.
type share struct {
	budget    *budget
	client    *http.ResponseController
	bytes     int
	overdrawn bool
}

// tryGrow raises the share to this size, if that needs no waiting.
func (s *share) tryGrow(bytes int) bool {
	if s.overdrawn || bytes <= s.bytes {
		return true
	}
	if !s.budget.room.TryAcquire(int64(bytes - s.bytes)) {
		return false
	}
	s.bytes = bytes
	return true
}

// grow raises the share to this size. Only a request that holds nothing waits for room.
func (s *share) grow(ctx context.Context, bytes int) error {
	if s.tryGrow(bytes) {
		return nil
	}
	if s.bytes == 0 {
		if err := s.budget.wait(ctx, s.budget.room, bytes); err != nil {
			return err
		}
		s.bytes = bytes
		return nil
	}
	if err := s.budget.wait(ctx, s.budget.overdraft, 1); err != nil {
		return err
	}
	s.shrink(0)
	s.overdrawn = true
	return nil
}

func (s *share) shrink(bytes int) {
	if bytes < s.bytes {
		s.budget.room.Release(int64(s.bytes - bytes))
		s.bytes = bytes
	}
}

func (s *share) release() {
	s.shrink(0)
	if s.overdrawn {
		s.budget.overdraft.Release(1)
		s.overdrawn = false
	}
}

// decoding waits for a turn to decode. The list with the overdraft does not wait, so that it ends in time.
func (s *share) decoding() (done func()) {
	if s.overdrawn {
		return func() {}
	}
	s.budget.decoders <- struct{}{}
	return func() { <-s.budget.decoders }
}

// whileSending runs send, and cuts off the client if it holds up others for too long.
func (s *share) whileSending(send func()) {
	sent, ended := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(ended)
		for s.budget.waiting.Load() == 0 {
			select {
			case <-sent:
				return
			case <-time.After(patience / 10):
			}
		}
		_ = s.client.SetWriteDeadline(time.Unix(1, 0)) // both protocols have deadlines
	})
	send()
	close(sent)
	if !timer.Stop() {
		<-ended
	}
}

// listWriter sends a list under its share's rule.
type listWriter struct {
	http.ResponseWriter
	share *share
}

// Write goes piece by piece, since a table comes as one write.
func (w listWriter) Write(data []byte) (sent int, err error) {
	for sent < len(data) && err == nil {
		w.share.whileSending(func() {
			var n int
			n, err = w.ResponseWriter.Write(data[sent:min(len(data), sent+256<<10)])
			sent += n
		})
	}
	return sent, err
}
