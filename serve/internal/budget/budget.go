// Package budget bounds the bytes that requests hold, all together.
package budget

import (
	"errors"
	"fmt"
	"sync"
)

var (
	// ErrFull says that others hold the bytes for now.
	ErrFull = errors.New("the memory for requests is in use")
	// ErrTooLarge says that the bytes would not be had even with no other request in hand.
	ErrTooLarge = errors.New("the request needs too much memory")
)

// Budget is a number of bytes to share. Large holds leave an eighth of it, so that they cannot keep out small requests.
type Budget struct {
	Limit int64

	mutex sync.Mutex
	held  int64
}

// smallShare is the part of the limit, as its divisor, up to which a hold is small.
const smallShare = 256

// Held returns the sum of all holds.
func (b *Budget) Held() int64 {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.held
}

// Hold is one request's part of a budget, for one goroutine. Nobody waits for bytes, so holds that grow cannot deadlock.
type Hold struct {
	Budget *Budget
	bytes  int64
}

// Set makes the hold so many bytes, or leaves it as it is and returns an error.
func (h *Hold) Set(bytes int64) error {
	b := h.Budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	limit := b.Limit
	if bytes > b.Limit/smallShare {
		limit -= b.Limit / 8
	}
	switch {
	case bytes <= h.bytes:
	case bytes > limit:
		return fmt.Errorf("%w: %d bytes, past the %d that one may have of the server's limit of %d", ErrTooLarge, bytes, limit, b.Limit)
	case b.held-h.bytes+bytes > limit:
		return fmt.Errorf("%w: this one needs %d bytes, and others hold %d of the limit of %d", ErrFull, bytes, b.held-h.bytes, b.Limit)
	}
	b.held += bytes - h.bytes
	h.bytes = bytes
	return nil
}

// Raise is [Hold.Set] that never lowers the hold.
func (h *Hold) Raise(bytes int64) error { return h.Set(max(bytes, h.bytes)) }

// Add is [Hold.Set] for so many bytes more.
func (h *Hold) Add(bytes int64) error { return h.Set(h.bytes + bytes) }

// Force is [Hold.Set] that may pass the limit, for what cannot be given up.
func (h *Hold) Force(bytes int64) {
	h.Budget.mutex.Lock()
	defer h.Budget.mutex.Unlock()
	h.Budget.held += bytes - h.bytes
	h.bytes = bytes
}

// Release gives all of it back.
func (h *Hold) Release() { h.Force(0) }
