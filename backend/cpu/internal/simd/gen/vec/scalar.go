package vec

import "math/bits"

// Operand is an [Int], an int known when generating, or a [Mem] that holds 64 bits.
type Operand any

// Type is a type that numbers have in memory.
type Type int

// The types in memory.
const (
	Int8 Type = iota
	Uint8
	Int16
	Uint16
	Int32
	Uint32
	Int64
	Float16
	BFloat16
)

// Size returns the type's size in bytes.
func (t Type) Size() int { return [...]int{1, 1, 2, 2, 4, 4, 8, 2, 2}[t] }

func log2(n int) int { return bits.TrailingZeros(uint(n)) }

// Int returns a new integer with the value of x.
func (k *Kernel) Int(x Operand) Int {
	result := k.NewInt()
	k.SetInt(result, x)
	return result
}

// SetInt sets dst to x.
func (k *Kernel) SetInt(dst Int, x Operand) {
	switch v := x.(type) {
	case int:
		x = immediate(v)
	case Mem:
		x = k.Reachable(v)
	}
	k.emit(byArch(k, "MOVD", "MOVQ")+" %v, %v", x, dst)
	_, k.code[len(k.code)-1].isCopy = x.(Int)
}

// LoadScalar loads an integer of the given type.
func (k *Kernel) LoadScalar(t Type, m Mem) Int {
	result := k.NewInt()
	k.emit(byArch(k,
		[]string{"MOVB", "MOVBU", "MOVH", "MOVHU", "MOVW", "MOVWU", "MOVD"},
		[]string{"MOVBQSX", "MOVBQZX", "MOVWQSX", "MOVWQZX", "MOVLQSX", "MOVL", "MOVQ"})[t]+" %v, %v", k.Reachable(m), result)
	return result
}

// StoreScalar stores the low bits of x as the given type.
func (k *Kernel) StoreScalar(t Type, m Mem, x Int) {
	k.emit(byArch(k,
		[]string{"MOVB", "MOVH", "MOVW", "MOVD"},
		[]string{"MOVB", "MOVW", "MOVL", "MOVQ"})[log2(t.Size())]+" %v, %v", x, k.Reachable(m))
}

// source returns x in a form that arithmetic takes.
func (k *Kernel) source(x Operand) any {
	switch v := x.(type) {
	case int:
		return immediate(v)
	case Mem:
		if k.IsNEON() {
			return k.Int(v)
		}
	}
	return x
}

func (k *Kernel) update(arm, x86 string, dst Int, x Operand) {
	k.emit(byArch(k, arm, x86)+" %v, %v", k.source(x), dst)
}

// Inc adds x to dst.
func (k *Kernel) Inc(dst Int, x Operand) { k.update("ADD", "ADDQ", dst, x) }

// Dec subtracts x from dst.
func (k *Kernel) Dec(dst Int, x Operand) { k.update("SUB", "SUBQ", dst, x) }

// Keep clears the bits of dst that x lacks.
func (k *Kernel) Keep(dst Int, x Operand) { k.update("AND", "ANDQ", dst, x) }

// Plus returns a + b.
func (k *Kernel) Plus(a, b Operand) Int {
	result := k.Int(a)
	k.Inc(result, b)
	return result
}

// Minus returns a - b.
func (k *Kernel) Minus(a, b Operand) Int {
	result := k.Int(a)
	k.Dec(result, b)
	return result
}

// Times returns a * b.
func (k *Kernel) Times(a, b Operand) Int {
	result := k.Int(a)
	if n, ok := b.(int); ok {
		if bits.OnesCount(uint(n)) == 1 {
			k.update("LSL", "SHLQ", result, log2(n))
			return result
		}
		b = k.Int(n)
	}
	k.update("MUL", "IMULQ", result, b)
	return result
}

// Quotient returns a / n rounded down, where n is a power of two.
func (k *Kernel) Quotient(a Operand, n int) Int {
	result := k.Int(a)
	k.update("ASR", "SARQ", result, log2(n))
	return result
}

// SetIf sets dst to x if the condition holds, without a branch.
func (k *Kernel) SetIf(c Condition, dst, x Int) {
	k.compare(c)
	if k.IsNEON() {
		k.emit("CSEL "+c.relation+", %v, %v, %v", x, dst, dst)
	} else {
		k.emit("CMOVQ"+c.relation+" %v, %v", x, dst)
	}
}

// Prefetch asks for the line at m to be brought into the cache of the given level, 1 or 2. It never faults.
func (k *Kernel) Prefetch(level int, m Mem) {
	switch {
	case !k.IsNEON():
		k.emit("PREFETCHT%d %v", level-1, m)
	case m.offset == 0 && m.index == nil:
		k.emit("PRFM %v, PLDL%dKEEP", m, level)
	default:
		k.Prefetch(level, k.Address(m).At(0))
	}
}
