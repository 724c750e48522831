package vec

import (
	"fmt"
	"slices"
	"strings"
)

// Encoding describes an x86 instruction of the opcode map 0F38 with W = 0, as Intel's manual does.
type Encoding struct {
	Mnemonic string // as GNU as spells it
	Prefix   byte   // 0, 0x66, 0xf3 or 0xf2
	Opcode   byte
	// Fields has a letter for each operand, in Intel's order: r for ModRM.reg, m for ModRM.r/m and v for vvvv.
	Fields string
}

// Tile is one of AMX's eight registers, which a description assigns itself.
type Tile int

// Encoded emits an instruction that Go's assembler lacks as bytes, beside its GNU spelling, which a test assembles
// and compares. Operands come in Intel's order. Each is a [Vec], a [Tile], or a [Mem] with no offset and no scale.
//
//	k.Encoded(Encoding{"{vex} vpdpbusd", 0x66, 0x50, "rvm"}, sums, inputs, weights)
func (k *Kernel) Encoded(e Encoding, operands ...any) {
	k.code = append(k.code, instruction{format: e.Mnemonic, operands: operands, encoding: &e})
}

// generalByNumber has the general registers in the order of their encodings.
var generalByNumber = strings.Fields("AX CX DX BX SP BP SI DI R8 R9 R10 R11 R12 R13 R14 R15")

func gnuName(r *register) string { return "r" + strings.TrimPrefix(strings.ToLower(r.name), "r") }

// operandFields is the operands of an instruction as numbers.
type operandFields struct {
	reg, vvvv, rm, index int
	bits                 int // of its vectors
	memory               bool
}

func (in *instruction) encoded() string {
	const noIndex = 4
	f := operandFields{index: noIndex}
	var texts []string
	for i, operand := range in.operands {
		field := map[byte]*int{'r': &f.reg, 'v': &f.vvvv, 'm': &f.rm}[in.encoding.Fields[i]]
		switch v := operand.(type) {
		case Tile:
			*field = int(v)
			texts = append(texts, fmt.Sprint("tmm", *field))
		case Vec:
			*field = v.number
			f.bits = map[string]int{"Y": 256, "Z": 512}[v.prefix]
			texts = append(texts, fmt.Sprint(strings.ToLower(v.prefix), "mm", v.number))
		case Mem:
			if v.offset != 0 || v.symbol != "" || v.scale > 1 {
				panic(in.format + " has an offset or a scale")
			}
			f.memory = true
			*field = slices.Index(generalByNumber, v.base.name)
			address := gnuName(v.base)
			if v.index != nil {
				f.index = slices.Index(generalByNumber, v.index.name)
				address += "+" + gnuName(v.index) + "*1"
			}
			texts = append(texts, "["+address+"]")
		}
	}
	var parts []string
	for _, b := range slices.Concat(f.prefix(in.encoding), []int{int(in.encoding.Opcode)}, f.modRM()) {
		parts = append(parts, fmt.Sprintf("BYTE $0x%02x", b))
	}
	return strings.TrimSpace(strings.Join(parts, "; ") + " // " + in.format + " " + strings.Join(texts, ", "))
}

// prefix returns the EVEX prefix for vectors of 512 bits, and otherwise the VEX prefix.
func (f *operandFields) prefix(e *Encoding) []int {
	const map0F38 = 2
	inverted := func(number, bit int) int { return ^number >> bit & 1 }
	implied := slices.Index([]byte{0, 0x66, 0xf3, 0xf2}, e.Prefix)
	first := inverted(f.reg, 3)<<7 | inverted(f.rm, 3)<<5 | map0F38
	second := ^f.vvvv&15<<3 | implied
	if f.bits < 512 {
		return []int{0xc4, first | inverted(f.index, 3)<<6, second | f.bits/256<<2}
	}
	if f.memory {
		panic(e.Mnemonic + " takes only registers")
	}
	const always, length512 = 1 << 2, 2 << 5
	return []int{0x62, first | inverted(f.rm, 4)<<6 | inverted(f.reg, 4)<<4, second | always, length512 | inverted(f.vvvv, 4)<<3}
}

// modRM returns the ModRM byte and what follows it.
func (f *operandFields) modRM() []int {
	const registerMode, offsetMode, hasSIB, needsOffset = 3 << 6, 1 << 6, 4, 5
	reg, rm := f.reg&7<<3, f.rm&7
	if !f.memory {
		return []int{registerMode | reg | rm}
	}
	bytes := []int{reg | rm}
	if f.index != hasSIB || rm == hasSIB {
		bytes = []int{reg | hasSIB, f.index&7<<3 | rm}
	}
	if rm == needsOffset {
		bytes[0] |= offsetMode
		bytes = append(bytes, 0)
	}
	return bytes
}
