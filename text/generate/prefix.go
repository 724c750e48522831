package generate

import (
	"context"
	"slices"
	"sync"
)

// worthBorrowing is the fewest tokens for which a prompt waits for another in progress, and has both caches copied.
const worthBorrowing = 16

// prefixCache finds, for a prompt, the cache of a finished answer or of one in progress that starts as it does.
type prefixCache struct {
	capacity int

	mutex  sync.Mutex
	idle   []*sequence // the oldest first
	active []*claim
}

// claim is an answer's hold on its sequence, which others may copy between its steps.
type claim struct {
	prompt   []int64
	lock     chan struct{} // full while anyone uses the sequence
	sequence *sequence     // nil once it is given up
}

func (c *claim) acquire(ctx context.Context) error {
	select {
	case c.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *claim) release() { <-c.lock }

// open returns a claim on a sequence that has as long a start of the prompt as can be had. It leaves the last token,
// whose logits are needed. If the context ends, the sequence may have less.
func (c *prefixCache) open(ctx context.Context, n *network, prompt []int64) *claim {
	own := &claim{prompt: prompt, lock: make(chan struct{}, 1)}
	own.lock <- struct{}{}
	defer own.release()
	start := prompt[:len(prompt)-1]
	// A claim waits only for an earlier one, so there is no cycle.
	if lender := c.enter(own, start, n.truncates); lender != nil {
		own.sequence = lender.copyStart(ctx, start)
	}
	if own.sequence == nil {
		own.sequence = c.take(start)
	}
	if own.sequence == nil {
		own.sequence = n.newSequence()
	}
	return own
}

// enter lists a claim, and returns an earlier one that is better to copy than any idle cache, or nil.
func (c *prefixCache) enter(own *claim, start []int64, truncates bool) (lender *claim) {
	if c.capacity == 0 || !truncates {
		return nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	_, length := c.bestIdle(start)
	length += worthBorrowing - 1
	for _, other := range c.active {
		if shared := sharedLength(other.prompt, start); shared > length {
			lender, length = other, shared
		}
	}
	c.active = append(c.active, own)
	return lender
}

// copyStart waits until the sequence has all that its prompt shares with start. It returns nil if it is given up before.
func (c *claim) copyStart(ctx context.Context, start []int64) (branch *sequence) {
	length := sharedLength(c.prompt, start)
	for waiting := true; waiting && c.acquire(ctx) == nil; c.release() {
		waiting = c.sequence != nil && len(c.sequence.tokens) < length
		if c.sequence != nil && !waiting {
			branch = c.sequence.branch(length)
		}
	}
	return branch
}

// bestIdle is called with the mutex.
func (c *prefixCache) bestIdle(start []int64) (best, length int) {
	for i, s := range c.idle {
		if shared := sharedLength(s.tokens, start); shared >= length {
			best, length = i, shared
		}
	}
	return best, length
}

// take returns nil if no idle cache serves.
func (c *prefixCache) take(start []int64) *sequence {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	best, length := c.bestIdle(start)
	if length == 0 {
		return nil
	}
	s := c.idle[best]
	if length < len(s.tokens) {
		return s.branch(length) // the rest may be another conversation's, which will want it back
	}
	c.idle = slices.Delete(c.idle, best, best+1)
	return s
}

// branch returns a sequence of the first tokens, or nil if the cache cannot be cut, as a recurrent layer's cannot.
func (s *sequence) branch(length int) *sequence {
	if !s.network.truncates {
		return nil
	}
	state, err := s.state.Clone()
	if err != nil {
		return nil
	}
	branch := s.network.sequenceOf(state, slices.Clone(s.tokens[:length]))
	if state.Truncate(length) != nil {
		branch.close()
		return nil
	}
	return branch
}

func sharedLength[T comparable](a, b []T) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// end gives up a claim, if that has not been done, and keeps its cache for later prompts or frees it.
func (c *prefixCache) end(own *claim, keep bool) {
	own.lock <- struct{}{}
	defer own.release()
	s := own.sequence
	if s == nil {
		return
	}
	own.sequence = nil
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.active = slices.DeleteFunc(c.active, func(other *claim) bool { return other == own })
	if !keep || s.state == nil {
		s.close()
		return
	}
	s.rest()
	c.idle = append(c.idle, s)
	if len(c.idle) > c.capacity {
		c.idle[0].close()
		c.idle = slices.Delete(c.idle, 0, 1)
	}
}

// clear reports whether there was anything to free.
func (c *prefixCache) clear() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	idle := c.idle
	c.idle = nil
	for _, s := range idle {
		s.close()
	}
	return len(idle) > 0
}
