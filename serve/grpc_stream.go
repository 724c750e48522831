package serve

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/serve/internal/wire"
)

// stream is a call of ModelStreamInfer. Its requests run side by side, so that they can share batches, and are answered in order.
type stream struct {
	*call
	pending []pending // the oldest first
	// fail ends the stream, with this error as its status.
	fail context.CancelCauseFunc
	// strict ends it at the first request that fails, which otherwise gets a response that says why.
	strict bool
}

type pending struct {
	sequence sequenceKey
	answered chan struct{}
}

func (c *call) inferStream() error {
	stopping, release := c.beginStream()
	defer release()
	ctx, fail := context.WithCancelCause(c.r.Context())
	defer fail(nil)
	c.r = c.r.WithContext(ctx)
	defer context.AfterFunc(stopping, c.reading.expire)()
	defer context.AfterFunc(ctx, c.reading.expire)()
	s := &stream{call: c, fail: fail, strict: c.r.Header.Get("Triton_grpc_error") == "true"}
	var err error
	for err == nil && ctx.Err() == nil {
		err = s.next()
	}
	s.await(0)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, io.EOF):
		return nil
	case stopping.Err() != nil:
		return errStopping
	}
	return err
}

// next reads a request and starts to answer it. An error means that the stream can be read no further.
func (s *stream) next() error {
	prefix, err := rpc.ReadPrefix(s.r.Body) // a stream may be idle for any time
	if errors.Is(err, io.EOF) {
		return err
	}
	if err != nil {
		return s.bodyError(err, false)
	}
	if err := s.checkKey(s.r); err != nil { // which may have been withdrawn
		return err
	}
	x, err := s.begin(s.w, s.r)
	if err != nil {
		return err
	}
	m := &rpcExchange{exchange: x, call: s.call, streamed: true}
	var refused error
	err = m.read(func(body io.Reader) error {
		message := &messageReader{body, prefix.Size}
		refused = m.bodyError(m.readMessage(message, prefix), false)
		_, err := io.Copy(io.Discard, message)
		return err
	})
	if err != nil {
		x.end()
		return err
	}
	s.start(m, refused)
	return nil
}

// await waits until at most so many requests are pending.
func (s *stream) await(most int) {
	for len(s.pending) > most {
		<-s.pending[0].answered
		s.pending = slices.Delete(s.pending, 0, 1)
	}
}

// start waits for room. So a client that sends faster than its model runs is slowed down, and not shed.
func (s *stream) start(m *rpcExchange, refused error) {
	s.await(s.width(m.model()) - 1)
	own := pending{sequenceKey{m.request.Model, m.request.Version, m.request.Sequence.ID}, make(chan struct{})}
	m.after = closed
	stepBefore := closed
	for _, earlier := range s.pending {
		m.after = earlier.answered
		if own.sequence.id != nil && earlier.sequence == own.sequence {
			stepBefore = earlier.answered
		}
	}
	s.pending = append(s.pending, own)
	go func() {
		defer close(own.answered)
		defer m.end()
		growStack()
		<-stepBefore
		err := refused
		if err == nil {
			m.start = time.Now()
			err = m.infer()
		}
		<-m.after
		if err != nil {
			s.report(m.request.ID, err)
		}
	}()
}

var closed = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// width returns how many requests keep a model's runs full.
func (s *stream) width(id modelID) int {
	e, err := s.find(id)
	if err != nil {
		return 1
	}
	defer e.users.Done()
	width := e.Concurrency * max(1, e.newest.Load().maxBatch)
	if e.MaxQueue > 0 {
		return min(width, e.MaxQueue)
	}
	return width
}

func (s *stream) report(id string, err error) {
	if !s.strict && !errors.As(err, new(cutShort)) && s.r.Context().Err() == nil {
		err = s.writeNow(wire.ProtoError(id, strings.ToValidUTF8(err.Error(), "?")))
	}
	if err != nil {
		s.fail(err)
	}
}
