package tenon

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/lists"
)

// Holder serves runs from a model that may be replaced at any time. No run
// fails or waits because of that: each gets the old model or the new one.
// A [State] stays with the model that it began on.
//
// It owns the models that it is given, and closes them. The zero value holds
// none, and its runs fail with [ErrClosed] until the first [Holder.Swap].
type Holder struct {
	current atomic.Pointer[lease]

	swapping sync.Mutex
	closed   bool
	replaced []*Model // that states may still keep open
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
// meet the same model, such as [Model.Inputs] and [Model.Run], and for [Model.NewState].
// f must not close, swap or keep the model, but may keep a state.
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
func (h *Holder) Run(ctx context.Context, in Values) (Values, error) { return run(ctx, in, h.RunInto) }

// RunInto is [Model.RunInto] on the current model.
func (h *Holder) RunInto(ctx context.Context, in, out Values) error {
	return h.Use(func(m *Model) error { return m.RunInto(ctx, in, out) })
}

// Swap sends new runs to m at once, and waits for those on the old model. It closes that
// model, or if it has live states leaves that to the last of them: see [State.Close].
// A nil or closed m is refused, and the old model stays. If the holder is closed, it closes m and returns [ErrClosed].
func (h *Holder) Swap(m *Model) error {
	if m == nil {
		return errors.New("the new model is nil, want an open one")
	}
	h.swapping.Lock()
	defer h.swapping.Unlock()
	if m.closed.Load() || !m.states.reinstate() {
		return errors.New("the new model is closed, want an open one")
	}
	if h.closed {
		return errors.Join(ErrClosed, m.Close())
	}
	if now := h.current.Load(); now != nil && now.model == m {
		return nil
	}
	h.replaced = slices.DeleteFunc(h.replaced, func(old *Model) bool { return old == m || old.closed.Load() })
	old := h.replace(&lease{model: m})
	if old == nil {
		return nil
	}
	if old.states.retire() {
		return old.Close()
	}
	h.replaced = append(h.replaced, old)
	return nil
}

// Close waits for the runs in flight, and closes the model and any older ones, which ends their states.
func (h *Holder) Close() error {
	h.swapping.Lock()
	defer h.swapping.Unlock()
	h.closed = true
	if last := h.replace(nil); last != nil {
		h.replaced = append(h.replaced, last)
	}
	faults := lists.Map(h.replaced, (*Model).Close)
	h.replaced = nil
	return errors.Join(faults...)
}

// replace returns the old model, if there is one, once nobody uses it.
func (h *Holder) replace(next *lease) *Model {
	old := h.current.Swap(next)
	if old == nil {
		return nil
	}
	old.users.Lock()
	return old.model
}

// liveStates counts a model's states, so that the last can close a model that a holder has replaced.
type liveStates struct {
	mutex   sync.Mutex
	count   int
	retired bool
}

func (l *liveStates) add() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.count++
}

// drop reports whether the model is now to be closed.
func (l *liveStates) drop() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.count--
	return l.retired && l.count == 0
}

// retire reports whether the model is to be closed at once.
func (l *liveStates) retire() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.retired = true
	return l.count == 0
}

// reinstate undoes retire, and reports false if it is too late for that.
func (l *liveStates) reinstate() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.count > 0 {
		l.retired = false
	}
	return !l.retired
}

func (m *Model) dropState() error {
	if m.states.drop() {
		return m.Close()
	}
	return nil
}
