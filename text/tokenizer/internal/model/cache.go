package model

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
)

// These bound a cache to a few megabytes.
const (
	cacheSlots    = 1 << 15
	maxCachedWord = 32
)

// piece is a token and the number of bytes that it covers.
type piece struct{ id, size int32 }

// wordCache remembers how recent words were merged, since each merge is a look-up in a table too large for the
// processor's cache. A word has one slot, and replaces what is there, so goroutines share it without a lock.
type wordCache struct {
	seed  maphash.Seed
	slots [cacheSlots]atomic.Pointer[cachedWord]
}

type cachedWord struct {
	word   string
	pieces []piece
}

func (c *wordCache) slot(word []byte) *atomic.Pointer[cachedWord] {
	return &c.slots[maphash.Bytes(c.seed, word)%cacheSlots]
}

func (c *wordCache) get(word []byte) ([]piece, bool) {
	if cached := c.slot(word).Load(); cached != nil && cached.word == string(word) {
		return cached.pieces, true
	}
	return nil, false
}

func (c *wordCache) put(word []byte, pieces []piece) {
	c.slot(word).Store(&cachedWord{string(word), slices.Clone(pieces)})
}
