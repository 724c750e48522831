// Package atomicfile replaces files so that a reader, or a crash, finds the old contents or the new, whole.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
)

// Write makes the pieces, joined, the contents of a file. One that exists keeps its permissions,
// and must be a plain file that is not read-only. A link is replaced, and what it led to stays as it was.
func Write(name string, pieces ...[]byte) error { return WriteLike(name, name, pieces...) }

// WriteLike is [Write] with the permissions of another file, if that exists.
func WriteLike(like, name string, pieces ...[]byte) error {
	return replace(like, name, joined(pieces...))
}

func joined(pieces ...[]byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	}
}

func replace(like, name string, fill func(io.Writer) error) error {
	if old, err := os.Stat(name); err == nil && (!old.Mode().IsRegular() || old.Mode()&0o222 == 0) { // a rename would heed neither
		return fmt.Errorf("%s has the mode %v, want a plain file that may be written", name, old.Mode())
	}
	folder := filepath.Dir(name)
	draft, err := os.OpenFile(filepath.Join(folder, ".draft-"+strconv.FormatUint(rand.Uint64(), 36)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return &os.PathError{Op: "create", Path: name, Err: errors.Unwrap(err)}
	}
	if old, missing := os.Stat(like); missing == nil {
		err = draft.Chmod(old.Mode().Perm())
	}
	err = errors.Join(err, buffered(draft, fill), draft.Sync(), draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return syncFolder(folder)
}

func buffered(file *os.File, fill func(io.Writer) error) error {
	w := bufio.NewWriter(file)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}

// syncFolder makes a rename last, so that a file written next cannot outlive this one in a crash.
func syncFolder(name string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
