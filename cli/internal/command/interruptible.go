package command

import (
	"context"
	"io"
)

// interruptible stops waiting for a reader when a context ends, so that a signal ends a command whose input is silent.
type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	data, done := make([]byte, len(p)), make(chan error, 1) // a read that is given up must not write to p
	go func() {
		n, err := i.r.Read(data)
		data = data[:n]
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, data), err
	case <-i.ctx.Done():
		return 0, i.ctx.Err()
	}
}
