//go:build unix

package atomicfile

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
)

func TestReplacesWhollyOrNotAtAll(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("file", []byte("old"), 0o600), os.Symlink("file", "link")); err != nil {
		t.Fatal(err)
	}
	check := func(want string) {
		t.Helper()
		got, _ := os.ReadFile("file")
		info, _ := os.Stat("file")
		if entries, _ := os.ReadDir("."); string(got) != want || len(entries) != 2 || info.Mode().Perm() != 0o600 {
			t.Errorf("got %.9q with mode %v among %v, want %q", got, info.Mode(), entries, want)
		}
	}
	err := Output("link", func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<16))
		return io.ErrUnexpectedEOF
	})
	check("old")
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want the error of the filling", err)
	}
	if err := OutputBytes("link", []byte("new")); err != nil {
		t.Fatal(err)
	}
	check("new")
	for _, path := range []string{".", "absent/file"} {
		if OutputBytes(path, nil) == nil {
			t.Errorf("wrote to %s", path)
		}
	}
}

func TestWriteSparesWhatIsNotItsToReplace(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("kept", []byte("old"), 0o400), syscall.Mkfifo("pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"kept", "pipe"} {
		before, _ := os.Stat(name)
		err := Write(name, []byte("new"))
		if after, _ := os.Stat(name); err == nil || !os.SameFile(before, after) {
			t.Errorf("%s was replaced, with the error %v", name, err)
		}
	}
}
