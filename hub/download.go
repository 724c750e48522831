package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

var errCorrupt = errors.New("the download is corrupt")

// download makes a blob. Until that is whole and checked, it has another name, under which a later call resumes it.
func (g *getter) download(ctx context.Context, name string, e entry, blob string) error {
	if err := os.MkdirAll(filepath.Dir(blob), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	t := &transfer{getter: g, name: name, entry: e, file: file}
	err = errors.Join(t.run(ctx), file.Close())
	if errors.Is(err, errCorrupt) {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), blob)
}

// transfer is the download of one file.
type transfer struct {
	*getter
	name  string
	entry entry
	file  *os.File
	done  int64
}

func (t *transfer) run(ctx context.Context) (err error) {
	t.done, err = t.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	resumed := t.done > 0
	err = t.complete(ctx)
	if resumed && errors.Is(err, errCorrupt) { // the fault may lie in what a crash left
		t.done = 0
		err = t.complete(ctx)
	}
	return err
}

func (t *transfer) complete(ctx context.Context) error {
	for t.done < t.entry.Size {
		before := t.done
		err := t.retry(ctx, func() error {
			err := t.receive(ctx)
			if isTransient(ctx, err) && t.done > before {
				return nil // only tries that bring nothing count
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	sum, err := t.entry.hashOf(io.NewSectionReader(t.file, 0, t.done))
	if err != nil {
		return err
	}
	if want := t.entry.blobName(); sum != want {
		return fmt.Errorf("%w: its hash is %s, want %s", errCorrupt, sum, want)
	}
	return errors.Join(t.file.Truncate(t.done), t.file.Sync())
}

// receive asks for the rest of the file, and takes no more than its listed size.
func (t *transfer) receive(ctx context.Context) error {
	body, start, err := t.open(ctx, t.name, t.done)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.CopyN(io.Discard, body, t.done-start)
	if err == nil {
		_, err = io.CopyN(t, body, t.entry.Size-t.done)
	}
	if errors.Is(err, io.EOF) {
		return transient{fmt.Errorf("the download ended after %d bytes, want %d", t.done, t.entry.Size)}
	}
	return err
}

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.file.WriteAt(p, t.done)
	t.done += int64(n)
	if t.progress != nil {
		t.progress(t.name, t.done, t.entry.Size)
	}
	return n, err
}
