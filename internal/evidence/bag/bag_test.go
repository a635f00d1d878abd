package bag_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdscope/etcdscope/internal/evidence/bag"
	"github.com/etcdscope/etcdscope/internal/testkit"
)

// member is one entry of a tar. Its content sets its size, unless the header claims one.
type member struct {
	tar.Header
	content string
}

func plain(name, content string) member { return member{tar.Header{Name: name}, content} }

func sample(t testing.TB) []byte {
	b, err := bag.NewBuilder()
	testkit.Check(t, err)
	defer b.Close()
	for _, path := range []string{"data/b", "README.txt", "data/sub/a"} {
		testkit.Check(t, b.AddBytes(t.Context(), path, []byte("of "+path)))
	}
	_, err = b.Seal(t.Context(), []bag.Field{{Label: "Note", Value: "hello"}, {Label: "Empty"}})
	testkit.Check(t, err)
	var packed bytes.Buffer
	testkit.Check(t, b.Pack(t.Context(), &packed, "bag", time.Unix(1e9, 0)))
	return packed.Bytes()
}

func members(t testing.TB) (all []member) {
	archive := tar.NewReader(bytes.NewReader(testkit.Gunzip(t, sample(t))))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		testkit.Check(t, err)
		content, err := io.ReadAll(archive)
		testkit.Check(t, err)
		all = append(all, plain(header.Name, string(content)))
	}
}

func tarOf(t testing.TB, all ...member) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, m := range all {
		m.Size = max(m.Size, int64(len(m.content)))
		testkit.Check(t, archive.WriteHeader(&m.Header))
		if m.Size > int64(len(m.content)) {
			return out.Bytes()
		}
		_, err := io.WriteString(archive, m.content)
		testkit.Check(t, err)
	}
	testkit.Check(t, archive.Close())
	return out.Bytes()
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.HuffmanOnly)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func faults(t *testing.T, all []member, required ...string) (found []string) {
	b, err := bag.Read(t.Context(), bytes.NewReader(gzipped(tarOf(t, all...))))
	testkit.Check(t, err)
	for _, fault := range b.Check(required...) {
		found = append(found, string(fault.State)+" "+fault.Path)
	}
	return found
}

func TestWhatIsWritten(t *testing.T) {
	got := map[string]string{}
	for _, m := range members(t) {
		got[m.Name] = m.content
	}
	want := map[string]string{
		"bag/bagit.txt":    "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n",
		"bag/bag-info.txt": "Note: hello\nPayload-Oxum: 22.2\n",
		"bag/manifest-sha256.txt": fmt.Sprintf("%x  data/b\n%x  data/sub/a\n",
			sha256.Sum256([]byte("of data/b")), sha256.Sum256([]byte("of data/sub/a"))),
	}
	for name, content := range want {
		if got[name] != content {
			t.Errorf("%s is %q, want %q", name, got[name], content)
		}
	}
}

func TestBuilderRefusesWhatCouldMislead(t *testing.T) {
	b, err := bag.NewBuilder()
	testkit.Check(t, err)
	defer b.Close()
	testkit.Check(t, b.AddBytes(t.Context(), "data/a", nil))
	for _, path := range []string{"data/a", "data/../a", "/a", "data/a\nb", `data\a`, "data/a b", "data/%0A", ""} {
		if b.AddBytes(t.Context(), path, nil) == nil {
			t.Errorf("%q was added", path)
		}
	}
	if _, err := b.Seal(t.Context(), []bag.Field{{Label: "Note", Value: "x\rPayload-Oxum: 0.0"}}); err == nil {
		t.Error("a value made a field of its own")
	}
}

// edit changes one file, and with reseal also its line in the tag manifest.
func edit(all []member, path string, reseal bool, change func(string) string) []member {
	m := &all[slices.IndexFunc(all, func(m member) bool { return m.Name == "bag/"+path })]
	before := fmt.Sprintf("%x", sha256.Sum256([]byte(m.content)))
	if m.content = change(m.content); !reseal {
		return all
	}
	after := fmt.Sprintf("%x", sha256.Sum256([]byte(m.content)))
	return edit(all, bag.TagManifest, false, strings.NewReplacer(before, after).Replace)
}

func without(all []member, path string) []member {
	return slices.DeleteFunc(all, func(m member) bool { return m.Name == "bag/"+path })
}

func TestEveryChangeIsReported(t *testing.T) {
	add := func(text string) func(string) string { return func(s string) string { return s + text } }
	for want, change := range map[string]func([]member) []member{
		"edited README.txt, added data/c, missing data/sub/a, added more": func(all []member) []member {
			return append(without(edit(all, "README.txt", false, add("!")), "data/sub/a"), plain("bag/data/c", ""), plain("bag/more", ""))
		},
		"edited data/b":                  func(all []member) []member { return edit(all, "data/b", false, strings.ToUpper) },
		"edited bag-info.txt":            func(all []member) []member { return edit(all, bag.Info, false, add("A: b\n")) },
		"missing manifest-sha256.txt":    func(all []member) []member { return without(all, bag.Manifest) },
		"missing tagmanifest-sha256.txt": func(all []member) []member { return without(all, bag.TagManifest) },
		"invalid tagmanifest-sha256.txt": func(all []member) []member { return edit(all, bag.TagManifest, false, add("nonsense\n")) },
		"invalid manifest-sha256.txt": func(all []member) []member {
			return edit(all, bag.Manifest, true, add(strings.Repeat("0", 64)+"  data/../../etc/passwd\n"))
		},
		"invalid bag-info.txt": func(all []member) []member {
			return edit(all, bag.Info, true, strings.NewReplacer("22.2", "22.3").Replace)
		},
		"invalid bagit.txt": func(all []member) []member {
			return edit(all, bag.Declaration, true, strings.NewReplacer("1.0", "2.0").Replace)
		},
	} {
		if got := strings.Join(faults(t, change(members(t))), ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if diff := cmp.Diff([]string{"missing data/needed"}, faults(t, members(t), "data/b", "data/needed")); diff != "" {
		t.Error(diff)
	}
}

func TestPackingAgainIsNoChange(t *testing.T) {
	all := edit(members(t), bag.Manifest, true, strings.NewReplacer("\n", "\r\n", "  ", " *").Replace)
	slices.Reverse(all)
	for i := range all {
		all[i].Name, all[i].PAXRecords = "./"+all[i].Name, map[string]string{"SCHILY.xattr.user.x": "y"}
	}
	for _, name := range []string{"./", "./bag/", "./bag/data"} {
		all = append(all, member{Header: tar.Header{Name: name, Typeflag: tar.TypeDir}})
	}
	all = append(all, member{Header: tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "git"}}})
	if got := faults(t, all); got != nil {
		t.Error(got)
	}
}

func TestRefusals(t *testing.T) {
	with := func(more ...member) []byte { return gzipped(tarOf(t, append(members(t), more...)...)) }
	header := func(h tar.Header) []byte { return with(member{Header: h}) }
	whole := sample(t)
	var many []member
	for i := range bag.MaxEntries {
		many = append(many, member{Header: tar.Header{Name: fmt.Sprint("bag/", i), Typeflag: tar.TypeDir}})
	}
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"symlink":       {header(tar.Header{Name: "bag/l", Typeflag: tar.TypeSymlink, Linkname: "data/b"}), "is a link"},
		"hard link":     {header(tar.Header{Name: "bag/l", Typeflag: tar.TypeLink, Linkname: "bag/data/b"}), "is a link"},
		"device":        {header(tar.Header{Name: "bag/d", Typeflag: tar.TypeChar}), "neither a plain file"},
		"global header": {header(tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"path": "x"}}), "global header"},
		"climbing":      {with(plain("bag/../x", "")), "no plain path"},
		"absolute":      {with(plain("/bag/x", "")), "no plain path"},
		"backslash":     {with(plain(`bag/..\x`, "")), "no plain path"},
		"alias":         {with(plain("bag//data/b", "")), "no plain path"},
		"repeated":      {with(plain("./bag/data/b", "other")), "appears twice"},
		"two folders":   {with(plain("other/x", "")), "one folder"},
		"loose file":    {with(plain("x", "")), "one folder"},
		"long name":     {with(plain("bag/"+strings.Repeat("n", bag.MaxNameBytes), "")), "over 512 bytes"},
		"large file":    {header(tar.Header{Name: "bag/data/x", Size: bag.MaxFileBytes + 1}), "over 4 GiB"},
		"large tag":     {header(tar.Header{Name: "bag/" + bag.Signature, Size: bag.MaxHeldBytes + 1}), "over 16 MiB"},
		"many entries":  {with(many...), "over 100000 entries"},
		"second tar":    {slices.Concat(whole, gzipped(tarOf(t, plain("bag/data/b", "other")))), "after the end"},
		"appended":      {slices.Concat(whole, []byte("something else entirely")), "data appended"},
		"one more byte": {slices.Concat(whole, []byte("x")), "data appended"},
		"cut short":     {whole[:len(whole)-3], "cut short"},
	} {
		_, err := bag.Read(t.Context(), bytes.NewReader(c.archive))
		if _, refused := errors.AsType[*bag.Refusal](err); !refused || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want a refusal with %q", name, err, c.want)
		}
	}
	for _, other := range [][]byte{nil, []byte("text"), testkit.Gunzip(t, whole), gzipped(bytes.Repeat([]byte("text"), 500))} {
		if _, err := bag.Read(t.Context(), bytes.NewReader(other)); !errors.Is(err, bag.ErrNotArchive) {
			t.Errorf("%.10q: got %v", other, err)
		}
	}
}

func TestStreamNoticesAnotherArchive(t *testing.T) {
	b, err := bag.Read(t.Context(), bytes.NewReader(sample(t)))
	testkit.Check(t, err)
	var got bytes.Buffer
	read := func(r io.Reader) error {
		_, err := got.ReadFrom(r)
		return err
	}
	testkit.Check(t, b.Stream(t.Context(), bytes.NewReader(sample(t)), "data/b", read))
	if got.String() != "of data/b" {
		t.Errorf("read %q", got.String())
	}
	for _, swapped := range [][]member{edit(members(t), "data/b", false, strings.ToUpper), without(members(t), "data/b")} {
		if b.Stream(t.Context(), bytes.NewReader(gzipped(tarOf(t, swapped...))), "data/b", read) == nil {
			t.Error("a swapped archive went unnoticed")
		}
	}
}

// FuzzRead holds that an archive which passes under the sample's tag manifest has the sample's files.
func FuzzRead(f *testing.F) {
	all := members(f)
	var paths []string
	for _, m := range all {
		paths = append(paths, strings.TrimPrefix(m.Name, "bag/"))
	}
	tagManifest := all[slices.Index(paths, bag.TagManifest)].content
	f.Add(tarOf(f, all...))
	f.Add(tarOf(f, append(all, plain("bag/"+strings.Repeat("é", 80), "x"))...))
	f.Fuzz(func(t *testing.T, archive []byte) {
		b, err := bag.Read(t.Context(), bytes.NewReader(gzipped(archive)), paths...)
		if err != nil || b.Check() != nil || string(b.Content(bag.TagManifest)) != tagManifest || b.Has(bag.Signature) {
			return
		}
		for i, path := range paths {
			if string(b.Content(path)) != all[i].content || b.Len() != len(all) {
				t.Fatalf("passed with %d files, and %s as %q", b.Len(), path, b.Content(path))
			}
		}
	})
}

// FuzzTagFiles holds that no text in the tag files makes a payload file pass without its checksum.
func FuzzTagFiles(f *testing.F) {
	all, sum := members(f), fmt.Sprintf("%x", sha256.Sum256([]byte("of data/b")))
	f.Add(sum+" *data/b\r\n"+sum+"\tdata/%25", "Note: a\n b\rpayload-oxum:  22.2")
	f.Fuzz(func(t *testing.T, manifest, info string) {
		changed := edit(slices.Clone(all), bag.Manifest, true, func(string) string { return manifest })
		changed = edit(changed, bag.Info, true, func(string) string { return info })
		if !slices.ContainsFunc(faults(t, changed), func(fault string) bool { return strings.HasSuffix(fault, " data/b") }) && !strings.Contains(strings.ToLower(manifest), sum) {
			t.Fatal("data/b passed")
		}
	})
}
