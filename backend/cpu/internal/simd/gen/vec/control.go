package vec

import (
	"fmt"
	"slices"
)

// Label is a place in the code.
type Label int

// String returns the label's name.
func (l Label) String() string { return fmt.Sprint("label", int(l)) }

// Condition is a comparison of signed integers, made where it is used.
type Condition struct {
	a        Int
	relation string
	b        Operand
}

// Is returns the condition i == x.
func (i Int) Is(x Operand) Condition { return Condition{i, "EQ", x} }

// IsNot returns the condition i != x.
func (i Int) IsNot(x Operand) Condition { return Condition{i, "NE", x} }

// Below returns the condition i < x.
func (i Int) Below(x Operand) Condition { return Condition{i, "LT", x} }

// AtMost returns the condition i <= x.
func (i Int) AtMost(x Operand) Condition { return Condition{i, "LE", x} }

// Above returns the condition i > x.
func (i Int) Above(x Operand) Condition { return Condition{i, "GT", x} }

// AtLeast returns the condition i >= x.
func (i Int) AtLeast(x Operand) Condition { return Condition{i, "GE", x} }

func (c Condition) not() Condition {
	c.relation = map[string]string{"EQ": "NE", "NE": "EQ", "LT": "GE", "GE": "LT", "GT": "LE", "LE": "GT"}[c.relation]
	return c
}

func (k *Kernel) compare(c Condition) {
	k.emit(byArch(k, "CMP %[2]v, %[1]v", "CMPQ %v, %v"), c.a, k.source(c.b))
}

func (k *Kernel) branch(mnemonic string, to Label) {
	k.code = append(k.code, instruction{format: mnemonic + " " + to.String(), jump: to})
}

// NewLabel returns a label that is yet to be placed.
func (k *Kernel) NewLabel() Label {
	k.labels++
	return Label(k.labels)
}

// Place puts the label here.
func (k *Kernel) Place(l Label) { k.code = append(k.code, instruction{label: l}) }

// Jump goes to a label.
func (k *Kernel) Jump(to Label) { k.branch("JMP", to) }

// JumpIf goes to a label if the condition holds.
func (k *Kernel) JumpIf(c Condition, to Label) {
	k.compare(c)
	k.branch(byArch(k, "B", "J")+c.relation, to)
}

// Return leaves the function, as the end of a description does by itself.
func (k *Kernel) Return() {
	if !k.IsNEON() {
		k.Raw("VZEROUPPER")
	}
	k.Raw("RET")
}

// If runs then if the condition holds.
func (k *Kernel) If(c Condition, then func()) {
	end := k.NewLabel()
	k.JumpIf(c.not(), end)
	then()
	k.Place(end)
}

// IfElse runs then if the condition holds, and otherwise the other.
func (k *Kernel) IfElse(c Condition, then, otherwise func()) {
	end := k.NewLabel()
	k.If(c, func() {
		then()
		k.Jump(end)
	})
	otherwise()
	k.Place(end)
}

// While runs body for as long as the condition holds.
func (k *Kernel) While(c Condition, body func()) {
	k.If(c, func() { k.DoWhile(body, c) })
}

// DoWhile runs body once, and again for as long as the condition holds.
func (k *Kernel) DoWhile(body func(), c Condition) {
	top := k.NewLabel()
	k.Place(top)
	body()
	k.JumpIf(c, top)
}

// Repeat runs body n times, or not at all unless n is positive. It leaves n as it is.
func (k *Kernel) Repeat(n Operand, body func()) {
	left, top := k.Int(n), k.NewLabel()
	k.If(left.Above(0), func() {
		k.Place(top)
		body()
		k.emit(byArch(k, "SUBS $1, %v", "DECQ %v"), left)
		k.branch(byArch(k, "BNE", "JNE"), top)
	})
}

// Span is one vector's worth of the elements that [Kernel.Each] walks.
type Span struct {
	// Unit is below the loop's unrolling, and tells spans of one round apart, so that each can have its own sum.
	Unit int
	// Tail is nil unless the span is the last and shorter than a vector.
	Tail *Tail

	k     *Kernel
	index Int
}

// Each runs body on n elements, a vector at a time and unroll vectors in a round.
func (k *Kernel) Each(n Int, unroll int, body func(s Span)) {
	k.eachLeft(n, k.EachWhole(n, unroll, body), body)
}

// EachWhole is [Kernel.Each] without the elements that fill no vector. It returns how many it walked.
func (k *Kernel) EachWhole(n Int, unroll int, body func(s Span)) Int {
	return k.eachWhole(n, unroll, inTurn, body)
}

// EachInterleaved is [Kernel.Each] with the vectors of a round under [Kernel.Interleave].
func (k *Kernel) EachInterleaved(n Int, unroll int, body func(s Span)) {
	k.eachLeft(n, k.eachWhole(n, unroll, k.Interleave, body), body)
}

func (k *Kernel) eachLeft(n, index Int, body func(s Span)) {
	k.If(index.Below(n), func() { body(Span{Tail: k.Tail(k.Minus(n, index)), k: k, index: index}) })
}

func (k *Kernel) eachWhole(n Int, unroll int, order func(count int, body func(unit int)), body func(s Span)) Int {
	index := k.Int(0)
	rounds := func(units int) {
		k.While(index.AtMost(k.Minus(n, units*k.Lanes())), func() {
			order(units, func(unit int) { body(Span{Unit: unit, k: k, index: index}) })
			k.Inc(index, units*k.Lanes())
		})
	}
	if unroll > 1 {
		rounds(unroll)
	}
	rounds(1)
	return index
}

func inTurn(count int, body func(unit int)) {
	for unit := range count {
		body(unit)
	}
}

// Interleave emits count copies of body, an instruction of each in turn. A core
// looks only so far ahead, and would otherwise wait on one long chain at a time.
// The copies must be alike, must not depend on each other, and must not branch.
// They share one load of each constant.
func (k *Kernel) Interleave(count int, body func(unit int)) {
	if count == 1 {
		body(0)
		return
	}
	start := len(k.code)
	k.shared = &sharedConstants{}
	inTurn(count, func(unit int) {
		k.shared.next = 0
		body(unit)
	})
	k.shared = nil
	copies := slices.Clone(k.code[start:])
	if len(copies)%count != 0 || slices.ContainsFunc(copies, func(in instruction) bool { return in.jump != 0 }) {
		panic(k.signature.name + " interleaves code that differs or branches")
	}
	for i := range copies {
		k.code[start+i] = copies[i%count*(len(copies)/count)+i/count]
	}
}

// sharedConstants lists the loads of the first interleaved copy, for the others to use.
type sharedConstants struct {
	loads []sharedLoad
	next  int
}

type sharedLoad struct {
	from         Mem
	value        Vec
	instructions int
}

func (k *Kernel) share(from Mem, load func(Mem) Vec) Vec {
	s := k.shared
	s.next++
	if s.next > len(s.loads) {
		start := len(k.code)
		value := load(from)
		s.loads = append(s.loads, sharedLoad{from, value, len(k.code) - start})
		return value
	}
	earlier := s.loads[s.next-1]
	if earlier.from != from {
		panic(k.signature.name + " interleaves code with different constants")
	}
	k.code = append(k.code, make([]instruction, earlier.instructions)...) // blanks keep the copies in step
	return earlier.value
}

// At returns where the span lies in an array at p whose elements have the given size.
func (s Span) At(p Int, size int) Mem { return p.At(s.Unit*s.k.Lanes()*size).Indexed(s.index, size) }

// Load loads the span from the array of floats at p. Lanes past its end are 0.
func (s Span) Load(p Int) Vec { return s.k.LoadTail(s.At(p, s.k.ElemSize()), s.Tail) }

// Store stores v to the span of the array of floats at p.
func (s Span) Store(p Int, v Vec) { s.k.StoreTail(s.At(p, s.k.ElemSize()), v, s.Tail) }

// Pad returns v with the lanes past the span's end taken from filler.
func (s Span) Pad(v, filler Vec) Vec {
	if s.Tail == nil {
		return v
	}
	return s.k.Select(s.Tail.Mask(), v, filler)
}
