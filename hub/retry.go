package hub

import (
	"context"
	"errors"
	"time"
)

const maxTries = 4

// transient is a failure of the network or of the server, which another try may not meet.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

func isTransient(ctx context.Context, err error) bool {
	_, is := errors.AsType[transient](err)
	return is && ctx.Err() == nil
}

// retry calls try until it succeeds, fails for good, or has failed too often.
func (s *settings) retry(ctx context.Context, try func() error) error {
	for tries := 1; ; tries++ {
		err := try()
		if !isTransient(ctx, err) || tries == maxTries {
			return err
		}
		select {
		case <-time.After(s.pause << (tries - 1)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
