// Package wholefile writes a file completely or not at all.
package wholefile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path with what fill writes. After an error, the old file is as it was.
// A link is followed, permissions are kept, and a device or pipe is written directly.
func Write(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil {
		// Opening also refuses a folder and a read-only file, which a rename would not.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		if !old.Mode().IsRegular() {
			return errors.Join(buffered(file, fill), file.Close())
		}
		_ = file.Close() // nothing was written
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".tenon-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("creating %s: %w", path, fault.Err)
	}
	defer os.Remove(draft.Name())
	if old != nil {
		err = draft.Chmod(old.Mode().Perm())
	}
	if err == nil {
		err = buffered(draft, fill)
	}
	if err == nil {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// WriteBytes is [Write] for contents that are at hand.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func buffered(file *os.File, fill func(io.Writer) error) error {
	w := bufio.NewWriter(file)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}
