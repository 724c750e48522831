package memory

import (
	"cmp"
	"slices"
)

// piece is some bytes of a region, and what writes them again.
type piece struct {
	start, end int
	restore    func(into []byte) error
}

// Copied notes that restore can write data, which is part of the borrowed memory, again after the loan.
func (m *Mappings) Copied(data []byte, restore func(into []byte) error) {
	for i := range m.regions {
		if r := &m.regions[i]; r.holds(data) {
			start := int(address(data) - address(r.data))
			r.copies = append(r.copies, piece{start, start + len(data), restore})
		}
	}
}

// Snapshot is the contents of a lent file, which outlast the loan. It holds only what nobody has [Mappings.Copied].
type Snapshot struct {
	size   int
	pieces []piece
	rest   []byte // what lies between the pieces
}

// Snapshot returns that of data, which is all that one call of [Mappings.Add] or [Mappings.Read] lent.
func (m *Mappings) Snapshot(data []byte) *Snapshot {
	const step = 1 << 20 // of which the process holds two copies at a time
	pieces, gaps := m.split(data)
	rest := make([]byte, 0, m.Uncopied(data))
	for _, gap := range gaps {
		for part := range slices.Chunk(gap, step) {
			rest = append(rest, part...)
			if len(part) == step {
				m.Evict(part)
			}
		}
	}
	return &Snapshot{size: len(data), pieces: pieces, rest: rest}
}

// Uncopied returns the bytes that a snapshot of data would hold.
func (m *Mappings) Uncopied(data []byte) (bytes int64) {
	_, gaps := m.split(data)
	for _, gap := range gaps {
		bytes += int64(len(gap))
	}
	return bytes
}

// split returns the pieces of data that can be written again, and what lies before, between and after them.
func (m *Mappings) split(data []byte) (pieces []piece, gaps [][]byte) {
	var copies []piece
	for _, r := range m.regions {
		if r.holds(data) {
			copies = slices.Clone(r.copies)
		}
	}
	slices.SortStableFunc(copies, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
	at := 0
	for _, p := range copies {
		if p.start >= at {
			pieces, gaps = append(pieces, p), append(gaps, data[at:p.start])
			at = p.end
		}
	}
	return pieces, append(gaps, data[at:])
}

// Bytes returns a new copy of the contents, in memory from allocate.
func (s *Snapshot) Bytes(allocate func(size int) []byte) ([]byte, error) {
	data, rest, at := allocate(s.size), s.rest, 0
	for _, p := range s.pieces {
		rest = rest[copy(data[at:p.start], rest):]
		if err := p.restore(data[p.start:p.end]); err != nil {
			return nil, err
		}
		at = p.end
	}
	copy(data[at:], rest)
	return data, nil
}
