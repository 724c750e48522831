package vec

import (
	"fmt"
	"slices"
	"strings"
)

type class int

const (
	general class = iota
	vector
	predicate
)

// register is a virtual register, which is given a real one by allocate.
type register struct {
	class       class
	first, last int // the instructions between which it is held
	number      int
	name        string
	prefer      *register // the last that it is copied to
}

// The general registers that Go's ABI0 leaves to a function, less the frame pointer.
var (
	generalX86 = strings.Fields("AX BX CX DX SI DI R8 R9 R10 R11 R12 R13 R14 R15")
	generalARM = strings.Fields("R0 R1 R2 R3 R4 R5 R6 R7 R8 R9 R10 R11 R12 R13 R14 R15 R16 R17 R19 R20 R21 R22 R23 R24 R25 R26")
)

func (in *instruction) registers() []*register {
	var all []*register
	for _, operand := range in.operands {
		switch v := operand.(type) {
		case Int:
			all = append(all, v.register)
		case Vec:
			if v.constant != nil {
				panic("a constant in " + in.format + " needs a register: use Hold")
			}
			all = append(all, v.register)
		case Mask:
			all = append(all, v.register)
		case Mem:
			all = append(all, v.base, v.index)
		}
	}
	return slices.DeleteFunc(all, func(r *register) bool { return r == nil })
}

// lifetimes sets when each register is held, and returns them in order of first mention.
func (k *Kernel) lifetimes() []*register {
	var all []*register
	seen, labels := map[*register]bool{}, map[Label]int{}
	for i, in := range k.code {
		for _, r := range in.registers() {
			if !seen[r] {
				seen[r], r.first, all = true, i, append(all, r)
			}
			r.last = i
		}
		if in.label != 0 {
			labels[in.label] = i
		}
		if top, isLoop := labels[in.jump]; isLoop {
			for _, r := range all {
				if r.first < top && r.last > top {
					r.last = i
				}
			}
		}
	}
	return all
}

// allocate is a linear scan. It prefers the register of an operand that has just died, so that copies vanish.
func (k *Kernel) allocate() error {
	names := byArch(k, generalARM, generalX86)
	holders := [...][]*register{
		general:   make([]*register, len(names)),
		vector:    make([]*register, k.Registers()),
		predicate: make([]*register, 8),
	}
	holders[predicate][0] = &register{first: -1, last: len(k.code)} // K0 means no mask
	for _, r := range k.lifetimes() {
		in, held := k.code[r.first], holders[r.class]
		if k.writesInPlace(r) {
			r.number = r.prefer.number
			continue
		}
		r.number = slices.IndexFunc(held, func(h *register) bool { return in.reuses && h != nil && h.last == r.first && h.first < r.first })
		if r.number < 0 {
			r.number = slices.IndexFunc(held, func(h *register) bool { return h == nil || h.last < r.first })
		}
		if r.number < 0 {
			return fmt.Errorf("instruction %d (%s) needs more than %d %s registers",
				r.first, in.format, len(held), [...]string{"general", "vector", "mask"}[r.class])
		}
		held[r.number] = r
		if r.class == general {
			r.name = names[r.number]
		}
	}
	return nil
}

// writesInPlace reports whether r is made by one instruction only to be copied
// to an older register that is not needed meanwhile, so that it can be made there.
func (k *Kernel) writesInPlace(r *register) bool {
	return r.prefer != nil && r.prefer.first < r.first && r.last > r.first && k.code[r.first].reuses && k.code[r.last].isCopy &&
		!slices.ContainsFunc(k.code[r.first+1:r.last], func(in instruction) bool {
			return in.label != 0 || in.jump != 0 || slices.Contains(in.registers(), r) || slices.Contains(in.registers(), r.prefer)
		})
}
