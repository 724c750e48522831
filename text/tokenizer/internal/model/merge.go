package model

import "math/rand/v2"

// symbol is a token in a linked list. The list ends at -1 on the left, and at the number of symbols on the right.
type symbol struct {
	piece
	previous, next int32
	merge          merge // with the next symbol
}

var noMerge = merge{rank: -1}

func (s *Scratch) addSymbol(id int32, size int) {
	index := int32(len(s.symbols))
	s.symbols = append(s.symbols, symbol{piece: piece{id, int32(size)}, previous: index - 1, next: index + 1})
}

// mergeAll applies merges by rank, and among equals from the left.
func (m *bpe) mergeAll(s *Scratch) {
	s.queue = s.queue[:0]
	for i := range s.symbols {
		m.consider(s, int32(i))
	}
	var dropped []candidate
	for len(s.queue) > 0 {
		c := s.queue.pop()
		left := &s.symbols[c.position()]
		if left.merge.rank != c.rank() {
			continue // one of its two symbols has merged with another since
		}
		if m.dropout > 0 && rand.Float64() < m.dropout {
			dropped = append(dropped, c)
			continue
		}
		for _, again := range dropped {
			s.queue.push(again)
		}
		dropped = dropped[:0]

		right := &s.symbols[left.next]
		left.id = left.merge.id
		left.size += right.size
		left.next = right.next
		right.merge = noMerge
		if int(left.next) < len(s.symbols) {
			s.symbols[left.next].previous = c.position()
		}
		m.consider(s, c.position())
		if left.previous >= 0 {
			m.consider(s, left.previous)
		}
	}
}

// consider queues the merge of a symbol with the next, if there is one.
func (m *bpe) consider(s *Scratch, position int32) {
	left := &s.symbols[position]
	left.merge = noMerge
	if int(left.next) == len(s.symbols) {
		return
	}
	if found, ok := m.merges[pairOf(left.id, s.symbols[left.next].id)]; ok {
		left.merge = found
		s.queue.push(candidate(found.rank)<<32 | candidate(position))
	}
}

// candidate is a merge's rank above its position, so that the least is the next to apply.
type candidate uint64

func (c candidate) rank() int32     { return int32(c >> 32) }
func (c candidate) position() int32 { return int32(c) }

// queue is a binary min-heap. container/heap would allocate for each push.
type queue []candidate

func (q *queue) push(c candidate) {
	*q = append(*q, c)
	heap := *q
	i := len(heap) - 1
	for i > 0 && c < heap[(i-1)/2] {
		heap[i] = heap[(i-1)/2]
		i = (i - 1) / 2
	}
	heap[i] = c
}

func (q *queue) pop() candidate {
	heap := *q
	n := len(heap) - 1
	least, last := heap[0], heap[n]
	i := 0
	for child := 1; child < n; child = 2*i + 1 {
		if heap[child+1] < heap[child] {
			child++
		}
		if last <= heap[child] {
			break
		}
		heap[i] = heap[child]
		i = child
	}
	heap[i] = last
	*q = heap[:n]
	return least
}
