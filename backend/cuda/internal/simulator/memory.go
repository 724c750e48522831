package simulator

import "slices"

// region is a span of a launch.
type region struct {
	address  uint64
	data     []byte
	writable bool
}

type variable struct {
	name, space string
	data        []byte
	uses        []use // by byte, if it is shared
}

// use is who has touched a shared byte since the last barrier. A thread is its number plus 1.
type use struct{ epoch, reader, writer int }

const manyReaders = -1

// Variables lie far apart, below 2³², where no buffer does.
const variableBits = 20

func addressOf(variable int) uint64 { return uint64(variable+1) << variableBits }

func (k *kernel) resetShared() {
	for i := range k.variables {
		if v := &k.variables[i]; v.space == "shared" {
			v.uses = slices.Grow(v.uses[:0], len(v.data))[:len(v.data)]
			for at := range v.data {
				v.data[at] = unwritten
			}
		}
	}
}

// bytes returns the memory of one access, if that is allowed.
func (t *thread) bytes(space string, address uint64, size int, write bool) []byte {
	if address%uint64(size) != 0 {
		fail("the address %#x is not aligned to %d bytes", address, size)
	}
	if space != "global" && space != "" {
		address = uint64(uint32(address))
	}
	if address>>32 != 0 {
		for _, r := range t.regions {
			if at := address - r.address; at < uint64(len(r.data)) && int(at)+size <= len(r.data) && (r.writable || !write) {
				return r.data[at:][:size]
			}
		}
		fail("%d bytes at %#x are not in a span that allows the access", size, address)
	}
	index, at := int(address>>variableBits)-1, int(address%(1<<variableBits))
	if index < 0 || index >= len(t.memory) || at+size > len(t.memory[index]) || space != "" && space != t.variables[index].space {
		fail("%d bytes at %#x are not in a %s variable", size, address, space)
	}
	if v := &t.variables[index]; v.uses != nil {
		t.share(v, at, size, write)
	}
	return t.memory[index][at:][:size]
}

func (t *thread) share(v *variable, at, size int, write bool) {
	me := t.id + 1
	for i := at; i < at+size; i++ {
		u := &v.uses[i]
		if u.epoch != t.epoch {
			*u = use{epoch: t.epoch}
		}
		readByOther := u.reader != 0 && u.reader != me
		switch {
		case u.writer != 0 && u.writer != me || write && readByOther:
			fail("threads race for byte %d of %s, with no barrier between them", i, v.name)
		case write:
			u.writer = me
		case readByOther:
			u.reader = manyReaders
		default:
			u.reader = me
		}
	}
}

func get(data []byte) (value uint64) {
	for i, b := range data {
		value |= uint64(b) << (8 * i)
	}
	return value
}

func put(data []byte, value uint64) {
	for i := range data {
		data[i] = byte(value >> (8 * i))
	}
}

func (p *parser) access(op opcode, operands []string) func(*thread) {
	space, kind := op.among("global", "shared", "local", "param"), typeOf(op[len(op)-1])
	width := int(kind.bits / 8)
	if op[0] == "st" {
		base, offset := p.place(operands[0])
		values := p.list(operands[1])
		return func(t *thread) {
			data := t.bytes(space, t.r[base]+offset, width*len(values), true)
			for i, r := range values {
				put(data[i*width:][:width], t.r[r])
			}
		}
	}
	base, offset := p.place(operands[1])
	values := p.list(operands[0])
	if op[0] == "atom" {
		if op.among("exch") == "" {
			fail("%v is not known", op)
		}
		replacement := p.register(operands[2])
		return func(t *thread) {
			data, value := t.bytes(space, t.r[base]+offset, width, true), t.r[replacement]
			t.r[values[0]] = get(data)
			put(data, value)
		}
	}
	return func(t *thread) {
		data := t.bytes(space, t.r[base]+offset, width*len(values), false)
		for i, r := range values {
			t.r[r] = kind.extend(get(data[i*width:][:width]))
		}
	}
}
