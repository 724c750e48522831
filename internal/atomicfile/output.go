package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Output replaces a file that a person named with what fill writes, unless that fails. As with a shell's
// redirection, a link is followed, a read-only file is refused, and a device or pipe is written directly.
func Output(name string, fill func(io.Writer) error) error {
	old, err := os.Stat(name)
	if err != nil {
		return replace(name, name, fill)
	}
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if !old.Mode().IsRegular() {
		return errors.Join(buffered(file, fill), file.Close())
	}
	_ = file.Close() // nothing was written
	name, err = filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	return replace(name, name, fill)
}

// OutputBytes is [Output] for contents that are at hand.
func OutputBytes(name string, data []byte) error { return Output(name, joined(data)) }
