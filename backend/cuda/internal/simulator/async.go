package simulator

import "strings"

// deferred is a thread's asynchronous work. None is done before a wait demands it.
type deferred struct {
	open      []func()
	committed [][]func()
}

// asynchronous returns what a thread does for cp or wgmma, or else what a warp does.
func (p *parser) asynchronous(name string, op opcode, operands []string) (func(*thread), func([]thread)) {
	switch {
	case op.among("commit_group", "wait_group") != "":
		return groups(op, operands), nil
	case op.among("tensor") != "":
		return p.copyTensor(operands), nil
	case name == "cp.async.cg.shared.global":
		return p.copyAsync(operands), nil
	case name == "wgmma.fence.sync.aligned":
		return nil, func([]thread) {}
	}
	return nil, p.multiplyAsync(name, operands)
}

// groups is commit_group and wait_group, of cp.async and of wgmma. No kernel uses both.
func groups(op opcode, operands []string) func(*thread) {
	if op.among("commit_group") != "" {
		return func(t *thread) { t.committed, t.open = append(t.committed, t.open), nil }
	}
	latest := int(number(operands[0]))
	return func(t *thread) {
		for ; len(t.committed) > latest; t.committed = t.committed[1:] {
			for _, work := range t.committed[0] {
				work()
			}
		}
	}
}

func spoil(data []byte) {
	for i := range data {
		data[i] = unwritten
	}
}

// copyAsync is cp.async of 16 bytes, which are zeros if the size of their source is 0.
func (p *parser) copyAsync(operands []string) func(*thread) {
	const size = 16
	to, toOffset := p.place(operands[0])
	from, fromOffset := p.place(operands[1])
	sourceSize := p.register(operands[3])
	return func(t *thread) {
		target, source := t.r[to]+toOffset, make([]byte, size)
		if uint32(t.r[sourceSize]) != 0 {
			source = t.bytes("global", t.r[from]+fromOffset, size, false)
		}
		spoil(t.bytes("shared", target, size, true))
		t.open = append(t.open, func() { copy(t.bytes("shared", target, size, true), source) })
	}
}

// mbarrier leaves a phase when all have arrived and the bytes that they expect have come.
type mbarrier struct {
	arrivals, missing, bytes int
	phase                    uint64
	copies                   []func() int // each returns its bytes
}

func (b *mbarrier) advance() {
	if b.missing == 0 && b.bytes == 0 {
		b.missing = b.arrivals
		b.phase++
	}
}

func (t *thread) mbarrierAt(address uint64) *mbarrier {
	b := t.mbarriers[uint32(address)]
	if b == nil {
		fail("there is no barrier at %#x", address)
	}
	return b
}

func (p *parser) mbarrier(name string, operands []string) func(*thread) {
	if operands[0] == "_" {
		operands = append(operands[1:], "0")
	}
	action, _, _ := strings.Cut(name, ".shared")
	if action == "mbarrier.try_wait.parity" {
		return p.tryWait(operands)
	}
	base, offset := p.place(operands[0])
	count := p.register(operands[1])
	switch action {
	case "mbarrier.init":
		return func(t *thread) {
			t.bytes("shared", t.r[base]+offset, 8, true)
			arrivals := int(uint32(t.r[count]))
			t.mbarriers[uint32(t.r[base]+offset)] = &mbarrier{arrivals: arrivals, missing: arrivals}
		}
	case "mbarrier.arrive", "mbarrier.arrive.expect_tx":
		return func(t *thread) {
			b := t.mbarrierAt(t.r[base] + offset)
			if b.missing == 0 {
				fail("more arrive at a barrier than it counts")
			}
			b.missing--
			b.bytes += int(uint32(t.r[count]))
			b.advance()
			t.events++
		}
	}
	fail("%s is not known", name)
	return nil
}

// tryWait always succeeds, since the thread is blocked until it can.
func (p *parser) tryWait(operands []string) func(*thread) {
	done, parity := p.register(operands[0]), p.register(operands[2])
	base, offset := p.place(operands[1])
	return func(t *thread) {
		b := t.mbarrierAt(t.r[base] + offset)
		for b.phase%2 == t.r[parity]%2 && len(b.copies) > 0 {
			b.bytes -= b.copies[0]()
			b.copies = b.copies[1:]
			b.advance()
			t.events++
		}
		t.r[done] = 1
		if b.phase%2 == t.r[parity]%2 {
			t.state = blocked
			t.next--
		}
	}
}
