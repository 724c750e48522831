package normalizer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// charsMap is SentencePiece's table of replacements: a double-array trie in the layout of darts-clone,
// whose values point into a pool of strings that each end with a zero byte.
type charsMap struct {
	units []unit
	pool  string
}

type unit uint32

func (u unit) label() uint32  { return uint32(u) & (1<<31 | 0xFF) }
func (u unit) hasLeaf() bool  { return u>>8&1 == 1 }
func (u unit) offset() uint32 { return uint32(u) >> 10 << (u >> 9 & 1 * 8) }
func (u unit) value() uint32  { return uint32(u) &^ (1 << 31) }

func parseCharsMap(data []byte) (*charsMap, error) {
	if len(data) < 4 {
		return nil, fmt.Errorf("precompiled_charsmap has %d bytes, too few for its header", len(data))
	}
	size := binary.LittleEndian.Uint32(data) &^ 3
	data = data[4:]
	if size == 0 || uint64(size) > uint64(len(data)) {
		return nil, fmt.Errorf("precompiled_charsmap gives its trie %d bytes, want 4 to %d", size, len(data))
	}
	m := &charsMap{units: make([]unit, size/4), pool: string(data[size:])}
	for i := range m.units {
		m.units[i] = unit(binary.LittleEndian.Uint32(data[4*i:]))
	}
	if !utf8.ValidString(m.pool) {
		return nil, errors.New("the replacements in precompiled_charsmap are not UTF-8")
	}
	return m, nil
}

// lookup returns the replacement of the shortest key that starts text. An index that leaves the table matches nothing.
func (m *charsMap) lookup(text []byte) (replacement string, ok bool) {
	count := uint32(len(m.units))
	at := m.units[0].offset()
	for _, b := range text {
		at ^= uint32(b)
		if b == 0 || at >= count || m.units[at].label() != uint32(b) {
			break
		}
		u := m.units[at]
		at ^= u.offset()
		if u.hasLeaf() && at < count && int(m.units[at].value()) <= len(m.pool) {
			replacement, _, _ = strings.Cut(m.pool[m.units[at].value():], "\x00")
			return replacement, true
		}
	}
	return "", false
}
