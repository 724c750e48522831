package generate

import (
	"slices"
	"sync"
)

// prefixCache keeps finished sequences for prompts that start as they do.
type prefixCache struct {
	capacity int

	mutex sync.Mutex
	idle  []*sequence // the oldest first
}

// take returns a sequence that has a start of the prompt, or nil. It leaves the last token, whose logits are needed.
func (c *prefixCache) take(prompt []int64) *sequence {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	best, length := 0, 0
	for i, s := range c.idle {
		if shared := sharedLength(s.tokens, prompt[:len(prompt)-1]); shared >= length {
			best, length = i, shared
		}
	}
	if length == 0 {
		return nil
	}
	s := c.idle[best]
	if length == len(s.tokens) {
		c.idle = slices.Delete(c.idle, best, best+1)
		return s
	}
	// The rest may be another conversation's, which will want it back. If the cache cannot be cut, as a
	// recurrent layer's cannot, the prompt is computed from its start.
	state, err := s.state.Clone()
	if err != nil {
		return nil
	}
	branch := &sequence{network: s.network, state: state, tokens: slices.Clone(s.tokens[:length])}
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

// put takes over a sequence.
func (c *prefixCache) put(s *sequence) {
	if s.state == nil {
		return
	}
	s.out = nil
	c.mutex.Lock()
	defer c.mutex.Unlock()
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
