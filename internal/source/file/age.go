package file

import (
	"errors"
	"io"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/etcdscope/etcdscope/internal/fault"
	"github.com/etcdscope/etcdscope/internal/source"
	"github.com/etcdscope/etcdscope/internal/textfile"
)

const ageHint = "give the file that age-keygen wrote, with a line that starts with AGE-SECRET-KEY-"

const maxIdentityBytes = 1 << 20

// AgeDecrypter opens files with the identities in a key file. Its errors never quote that file.
func AgeDecrypter(path string) (source.Decrypter, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Errorf(ageHint, "cannot read the age identity: %w", err)
	}
	defer file.Close()
	text, readErr := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxIdentityBytes))
	// A pasted key comes with spaces around it.
	var lines []string
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	identities, err := age.ParseIdentities(strings.NewReader(strings.Join(lines, "\n")))
	if err != nil || readErr != nil {
		return nil, fault.Errorf(ageHint, "%s is no file of age identities", path)
	}
	return func(r io.Reader) (io.Reader, error) { return age.Decrypt(r, identities...) }, nil
}

func (s *stream) decryptAge() error {
	if !hasAt(s.head, 0, "age-") {
		s.Reader = armor.NewReader(s.Reader)
	}
	plain, err := s.decrypt(s.Reader)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return fault.Errorf("give the identity of the recipient that the backup job names", "it is encrypted with age, and not "+
			"for this identity")
	}
	if err != nil {
		return fault.Errorf(copyAgain, "its age header is damaged or cut short")
	}
	s.Reader = unpacker{plain, "age"}
	return nil
}
