package cache

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamageIsAMiss(t *testing.T) {
	f, key := Folder{t.TempDir(), 1000}, KeyOf("ab", "c")
	must(t, f.Put(key, []byte("binary")))
	if got, ok := f.Get(key); !ok || string(got) != "binary" {
		t.Fatalf("got %q, %v", got, ok)
	}
	entry, err := os.ReadFile(f.file(key))
	must(t, err)
	for i := range entry {
		flipped := slices.Clone(entry)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, entry[:i]} {
			must(t, os.WriteFile(f.file(key), damaged, 0o600))
			if _, ok := f.Get(key); ok {
				t.Errorf("%q is accepted", damaged)
			}
		}
	}
	other := KeyOf("a", "bc")
	must(t, os.WriteFile(f.file(other), entry, 0o600))
	if _, ok := f.Get(other); ok {
		t.Error("an entry is accepted under another key")
	}
}

func TestTheLeastRecentlyUsedGoes(t *testing.T) {
	f, contents := Folder{t.TempDir(), 300}, make([]byte, 100)
	stranger := filepath.Join(f.Path, "notes.txt")
	must(t, os.WriteFile(stranger, make([]byte, 1000), 0o600))
	for i, name := range []string{"a", "b"} {
		must(t, f.Put(KeyOf(name), contents))
		must(t, os.Chtimes(f.file(KeyOf(name)), time.Time{}, time.Unix(int64(1000+i), 0)))
	}
	f.Get(KeyOf("a"))
	must(t, f.Put(KeyOf("c"), contents))
	if f.Put(KeyOf("d"), make([]byte, 300)) == nil {
		t.Error("an entry above the limit is accepted")
	}
	for name, want := range map[string]bool{"a": true, "b": false, "c": true, "d": false} {
		if _, ok := f.Get(KeyOf(name)); ok != want {
			t.Errorf("%s is kept: %v, want %v", name, ok, want)
		}
	}
	_, err := os.Stat(stranger)
	must(t, err)
}
