package simulator

import (
	"math"
	"math/bits"
	"slices"
	"strings"
)

// opcode is an instruction's name and then its qualifiers.
type opcode []string

// among returns the qualifier that is one of the choices, or "".
func (op opcode) among(choices ...string) string {
	if i := slices.IndexFunc(op[1:], func(q string) bool { return slices.Contains(choices, q) }); i >= 0 {
		return op[1+i]
	}
	return ""
}

type formula func(a, b, c, d uint64) uint64

func (p *parser) arithmetic(op opcode, operands []string) func(*thread) {
	kind := typeOf(op[len(op)-1])
	if op[0] == "mov" && strings.Contains(operands[0]+operands[1], "{") {
		return repack(kind, p.list(operands[0]), p.list(operands[1]))
	}
	var compute formula
	switch {
	case op[0] == "mov" || op[0] == "cvta":
		compute = func(a, _, _, _ uint64) uint64 { return a }
	case op[0] == "selp":
		compute = func(a, b, c, _ uint64) uint64 { return [...]uint64{b, a}[c&1] }
	case op[0] == "cvt":
		compute = conversion(op, typeOf(op[len(op)-2]), kind)
	case op[0] == "setp" && len(operands) == 3:
		compute = comparison(op[1], kind)
	case kind.class == 'f':
		compute = floatFormula(op, kind)
	default:
		compute = integerFormula(op, kind)
	}
	if compute == nil {
		fail("%v is not known", op)
	}
	var r [5]int
	for i, name := range operands {
		r[i] = p.register(name)
	}
	return func(t *thread) { t.r[r[0]] = compute(t.r[r[1]], t.r[r[2]], t.r[r[3]], t.r[r[4]]) }
}

// repack joins registers into one, or splits one.
func repack(whole scalar, to, from []int) func(*thread) {
	return func(t *thread) {
		var value uint64
		part := scalar{'b', whole.bits / uint64(len(from))}
		for i, r := range from {
			value |= part.extend(t.r[r]) << (uint64(i) * part.bits)
		}
		for i, r := range to {
			t.r[r] = value >> (uint64(i) * whole.bits / uint64(len(to)))
		}
	}
}

func conversion(op opcode, to, from scalar) formula {
	saturates, mode := op.among("sat") != "", op.among("rz", "rm", "rp")
	if to.class != 'f' && from.class != 'f' && !saturates {
		return func(a, _, _, _ uint64) uint64 { return to.extend(from.extend(a)) }
	}
	whole := map[string]func(float64) float64{"rni": math.RoundToEven, "rzi": math.Trunc, "rmi": math.Floor, "rpi": math.Ceil}[op[1]]
	return func(a, _, _, _ uint64) uint64 {
		x := from.float(a)
		if whole != nil {
			x = whole(x)
		}
		if saturates && to.class == 'f' {
			x = min(largest(x, 0), 1)
		}
		return to.round(x, mode)
	}
}

// The ways in which two numbers may compare.
const (
	below = 1 << iota
	equal
	above
	unordered
)

var relations = map[string]int{
	"eq": equal, "ne": below | above, "lt": below, "le": below | equal, "gt": above, "ge": above | equal,
	"num": below | equal | above, "nan": unordered,
}

func comparison(name string, kind scalar) formula {
	ordered, orUnordered := strings.CutSuffix(name, "u")
	holds := relations[ordered]
	if holds == 0 {
		return nil
	}
	if orUnordered {
		holds |= unordered
	}
	return func(a, b, _, _ uint64) uint64 {
		a, b = kind.extend(a), kind.extend(b)
		less, same, more := kind.less(a, b), a == b, kind.less(b, a)
		if kind.class == 'f' {
			x, y := kind.float(a), kind.float(b)
			less, same, more = x < y, x == y, x > y
		}
		if less && holds&below != 0 || same && holds&equal != 0 || more && holds&above != 0 || !less && !same && !more && holds&unordered != 0 {
			return 1
		}
		return 0
	}
}

// largest ignores a NaN.
func largest(a, b float64) float64 {
	if math.IsNaN(a) || b > a {
		return b
	}
	return a
}

var floatFormulas = map[string]func(a, b, c float64) float64{
	"add":      func(a, b, _ float64) float64 { return a + b },
	"sub":      func(a, b, _ float64) float64 { return a - b },
	"mul":      func(a, b, _ float64) float64 { return a * b },
	"div":      func(a, b, _ float64) float64 { return a / b },
	"fma":      math.FMA,
	"abs":      func(a, _, _ float64) float64 { return math.Abs(a) },
	"neg":      func(a, _, _ float64) float64 { return -a },
	"max":      func(a, b, _ float64) float64 { return largest(a, b) },
	"min":      func(a, b, _ float64) float64 { return -largest(-a, -b) },
	"copysign": func(a, b, _ float64) float64 { return math.Copysign(b, a) },
	"rcp":      func(a, _, _ float64) float64 { return 1 / a },
	"sqrt":     func(a, _, _ float64) float64 { return math.Sqrt(a) },
	"rsqrt":    func(a, _, _ float64) float64 { return 1 / math.Sqrt(a) },
	"ex2":      func(a, _, _ float64) float64 { return math.Exp2(a) },
	"lg2":      func(a, _, _ float64) float64 { return math.Log2(a) },
}

func floatFormula(op opcode, kind scalar) formula {
	compute, mode := floatFormulas[op[0]], op.among("rz", "rm", "rp")
	if compute == nil || op.among("sat") != "" {
		return nil
	}
	return func(a, b, c, _ uint64) uint64 {
		return kind.round(compute(kind.float(a), kind.float(b), kind.float(c)), mode)
	}
}

func integerFormula(op opcode, kind scalar) formula {
	x, count, signed := kind.extend, func(n uint64) uint64 { return min(uint64(uint32(n)), 64) }, kind.class == 's'
	divide := func(a, b uint64) uint64 {
		a, b = x(a), x(b)
		switch {
		case b == 0:
			return math.MaxUint64 // it is unspecified, and no fault
		case signed:
			return uint64(int64(a) / int64(b))
		}
		return a / b
	}
	lesser := func(a, b uint64) uint64 {
		if kind.less(x(a), x(b)) {
			return a
		}
		return b
	}
	formulas := map[string]formula{
		"add": func(a, b, _, _ uint64) uint64 { return a + b },
		"sub": func(a, b, _, _ uint64) uint64 { return a - b },
		"neg": func(a, _, _, _ uint64) uint64 { return -a },
		"abs": func(a, _, _, _ uint64) uint64 { return uint64(max(int64(x(a)), -int64(x(a)))) },
		"mul": func(a, b, _, _ uint64) uint64 { return x(a) * x(b) },
		"mad": func(a, b, c, _ uint64) uint64 { return x(a)*x(b) + c },
		"div": func(a, b, _, _ uint64) uint64 { return divide(a, b) },
		"rem": func(a, b, _, _ uint64) uint64 { return a - divide(a, b)*b },
		"min": func(a, b, _, _ uint64) uint64 { return lesser(a, b) },
		"max": func(a, b, _, _ uint64) uint64 { return a + b - lesser(a, b) },
		"and": func(a, b, _, _ uint64) uint64 { return a & b },
		"or":  func(a, b, _, _ uint64) uint64 { return a | b },
		"xor": func(a, b, _, _ uint64) uint64 { return a ^ b },
		"not": func(a, _, _, _ uint64) uint64 { return ^a },
		"clz": func(a, _, _, _ uint64) uint64 { return kind.bits - uint64(bits.Len64(x(a))) },
		"shl": func(a, b, _, _ uint64) uint64 { return a << count(b) },
		"shr": func(a, b, _, _ uint64) uint64 { return x(a) >> count(b) },
		"bfi": func(field, into, at, length uint64) uint64 {
			mask := (uint64(1)<<uint8(length) - 1) << uint8(at)
			return into&^mask | field<<uint8(at)&mask
		},
	}
	if signed {
		formulas["shr"] = func(a, b, _, _ uint64) uint64 { return uint64(int64(x(a)) >> count(b)) }
	}
	if kind.bits < 64 {
		formulas["mulhi"] = func(a, b, _, _ uint64) uint64 { return x(a) * x(b) >> kind.bits }
	}
	return formulas[op[0]+op.among("hi", "cc", "sat")]
}
