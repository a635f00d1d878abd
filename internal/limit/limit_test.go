package limit

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestAReaderTakesItsLimitAndNoMore(t *testing.T) {
	errOver := errors.New("over")
	if text, err := io.ReadAll(&Reader{Reader: strings.NewReader("abc"), Max: 3, Err: errOver}); string(text) != "abc" || err != nil {
		t.Errorf("at the limit: %q, %v", text, err)
	}
	input := strings.NewReader("abcdef")
	if _, err := io.ReadAll(&Reader{Reader: input, Max: 3, Err: errOver}); !errors.Is(err, errOver) || input.Len() != 2 {
		t.Errorf("past the limit: %v, with %d bytes unread", err, input.Len())
	}
}
