package tenon

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// Holder serves runs from a model that may be replaced at any time. No run
// fails or waits because of that: each gets the old model or the new one.
//
// It owns the models that it is given, and closes them. The zero value holds
// none, and its runs fail with [ErrClosed] until the first [Holder.Swap].
type Holder struct {
	current atomic.Pointer[lease]

	swapping sync.Mutex
	closed   bool
}

// lease is the time for which a holder lends one model.
type lease struct {
	users sync.RWMutex // locked for good once the model has been replaced
	model *Model
}

// NewHolder returns a holder of m.
func NewHolder(m *Model) *Holder {
	h := new(Holder)
	_ = h.Swap(m) // a nil or closed model leaves it empty
	return h
}

// Use calls f with the current model, which stays open until f returns. It is for calls that must
// meet the same model, such as [Model.Inputs] and [Model.Run]. f must not close, swap or keep the model.
func (h *Holder) Use(f func(*Model) error) error {
	l := h.current.Load()
	for l != nil && !l.users.TryRLock() { // it fails only if there is a newer lease
		l = h.current.Load()
	}
	if l == nil {
		return ErrClosed
	}
	defer l.users.RUnlock()
	return f(l.model)
}

// Run is [Model.Run] on the current model.
func (h *Holder) Run(ctx context.Context, in Values) (out Values, err error) {
	err = h.Use(func(m *Model) error {
		out, err = m.Run(ctx, in)
		return err
	})
	return out, err
}

// RunInto is [Model.RunInto] on the current model.
func (h *Holder) RunInto(ctx context.Context, in, out Values) error {
	return h.Use(func(m *Model) error { return m.RunInto(ctx, in, out) })
}

// Swap sends new runs to m at once, waits for those on the old model, and closes that.
// A nil or closed m is refused, and the old model stays. If the holder is closed, it closes m and returns [ErrClosed].
func (h *Holder) Swap(m *Model) error {
	if m == nil {
		return errors.New("the new model is nil, want an open one")
	}
	if m.closed.Load() {
		return errors.New("the new model is closed, want an open one")
	}
	return h.replace(&lease{model: m})
}

// Close waits for the runs in flight, and closes the model.
func (h *Holder) Close() error { return h.replace(nil) }

func (h *Holder) replace(next *lease) error {
	h.swapping.Lock()
	defer h.swapping.Unlock()
	old := h.current.Load()
	switch {
	case next == nil:
		h.closed = true
	case h.closed:
		return errors.Join(ErrClosed, next.model.Close())
	case old != nil && old.model == next.model:
		return nil
	}
	if h.current.Store(next); old == nil {
		return nil
	}
	old.users.Lock()
	return old.model.Close()
}
