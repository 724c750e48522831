package mapped

import (
	"cmp"
	"slices"
)

// piece is some bytes of a region, and what writes them again.
type piece struct {
	start, end int
	restore    func(into []byte) error
}

// Copied notes that restore can write data, which is part of the lent memory, again after the loan.
func (s *Set) Copied(data []byte, restore func(into []byte) error) {
	for i := range s.regions {
		if r := &s.regions[i]; r.holds(data) {
			start := int(address(data) - address(r.data))
			r.copies = append(r.copies, piece{start, start + len(data), restore})
		}
	}
}

// Snapshot is the contents of a lent file, which outlast the loan. It holds only what nobody has [Set.Copied].
type Snapshot struct {
	size   int
	pieces []piece
	rest   []byte // what lies between the pieces
}

// Snapshot returns that of data, which is all that one call of [Set.Add] or [Set.Read] lent.
func (s *Set) Snapshot(data []byte) *Snapshot {
	var copies []piece
	for _, r := range s.regions {
		if r.holds(data) {
			copies = slices.Clone(r.copies)
		}
	}
	slices.SortStableFunc(copies, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
	kept, at := &Snapshot{size: len(data)}, 0
	var gaps [][]byte
	for _, p := range copies {
		if p.start >= at {
			kept.pieces, gaps = append(kept.pieces, p), append(gaps, data[at:p.start])
			at = p.end
		}
	}
	kept.rest = slices.Concat(append(gaps, data[at:])...)
	return kept
}

// Held returns the bytes that the snapshot keeps itself.
func (s *Snapshot) Held() int64 { return int64(len(s.rest)) }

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
