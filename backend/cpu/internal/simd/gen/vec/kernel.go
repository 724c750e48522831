package vec

import (
	"fmt"
	"slices"
)

// Kernel is a micro-kernel being emitted for one target.
type Kernel struct {
	Target
	// Double makes the float operations that follow work on float64, not float32.
	Double bool

	signature signature
	assembly  *assembly
	code      []instruction
	labels    int
	frame     int
	shared    *sharedConstants // set under Interleave
}

// instruction is a line of assembly whose operands may not have registers yet.
type instruction struct {
	format   string
	operands []any
	reuses   bool      // its result may take the register of an operand that dies here
	isCopy   bool      // it is left out if its two operands share a register
	word     uint32    // if not 0, a NEON encoding that lacks only its registers
	encoding *Encoding // if set, an x86 instruction that Go's assembler lacks
	label    Label     // the label that it defines
	jump     Label     // the label that it may go to
}

// Bytes returns the size of a vector.
func (k *Kernel) Bytes() int { return pick(k, 16, 32, 64) }

// ElemSize returns the size of a float: 4, or 8 if [Kernel.Double].
func (k *Kernel) ElemSize() int { return sized(k, 4, 8) }

// Lanes returns the number of floats in a vector.
func (k *Kernel) Lanes() int { return k.Bytes() / k.ElemSize() }

// Registers returns the number of vector registers.
func (k *Kernel) Registers() int { return pick(k, 32, 16, 32) }

func pick[T any](k *Kernel, neon, avx2, avx512 T) T {
	switch {
	case k.IsNEON():
		return neon
	case k.IsAVX512():
		return avx512
	}
	return avx2
}

func byArch[T any](k *Kernel, arm, x86 T) T { return pick(k, arm, x86, x86) }

func sized[T any](k *Kernel, single, double T) T {
	if k.Double {
		return double
	}
	return single
}

// Raw emits a line of Go assembly, in which each %v stands for an operand: a
// value, a [Mem] or a number. Results come from [Kernel.NewVec] and its like, and
// share no register with another operand.
//
//	k.Raw("VPDPBUSD %v, %v, %v", weights, inputs, sums)
func (k *Kernel) Raw(format string, operands ...any) {
	k.code = append(k.code, instruction{format: format, operands: operands})
}

// emit is Raw for an instruction that reads its operands before it writes its result.
func (k *Kernel) emit(format string, operands ...any) {
	k.code = append(k.code, instruction{format: format, operands: operands, reuses: true})
}

// Word emits a NEON instruction by its encoding, with the vectors' numbers put in
// at bits 0, 5 and 16. The text is its GNU spelling, which a test assembles and compares.
//
//	k.Word(0x4e809400, "sdot %v.4s, %v.16b, %v.16b", sums, weights, inputs)
func (k *Kernel) Word(encoding uint32, text string, vectors ...Vec) {
	in := instruction{format: text, word: encoding}
	for _, v := range vectors {
		in.operands = append(in.operands, k.Hold(v))
	}
	k.code = append(k.code, in)
}

// NEON is [Kernel.Word] for an instruction that writes the whole of a new vector.
//
//	low := k.NEON(0x4e803800, "zip1 %v.4s, %v.4s, %v.4s", a, b)
func (k *Kernel) NEON(encoding uint32, text string, sources ...Vec) Vec {
	result := k.NewVec()
	k.Word(encoding, text, append([]Vec{result}, sources...)...)
	k.code[len(k.code)-1].reuses = true
	return result
}

// X86 emits an instruction that writes the whole of a new vector. The sources
// come in Go's order, the reverse of Intel's; an int is an immediate.
//
//	swapped := k.X86("VSHUFPS", 0xb1, a, a)
func (k *Kernel) X86(mnemonic string, sources ...any) Vec {
	result := k.NewVec()
	k.x86(mnemonic, append(slices.Clone(sources), result)...)
	return result
}

func (k *Kernel) x86(mnemonic string, operands ...any) {
	format := mnemonic
	for i, operand := range operands {
		format += " %v,"
		switch v := operand.(type) {
		case int:
			operands[i] = immediate(v)
		case Vec:
			operands[i] = k.Hold(v)
		}
	}
	k.emit(format[:len(format)-1], operands...)
}

type immediate int

func (i immediate) String() string { return fmt.Sprintf("$%d", int(i)) }

// Scratch reserves bytes of the stack, aligned to 8.
func (k *Kernel) Scratch(bytes int) Mem {
	// On arm64 the link register is saved at the bottom of the frame.
	m := Mem{offset: k.frame + byArch(k, 8, 0), pseudo: byArch(k, "RSP", "SP")}
	k.frame += roundUp(bytes, 16)
	return m
}

// Data returns the address of a constant table.
func (k *Kernel) Data(words ...uint32) Mem {
	if len(words)%2 == 1 {
		words = append(slices.Clone(words), 0)
	}
	a := k.assembly
	i := slices.IndexFunc(a.constants, func(c []uint32) bool { return slices.Equal(c, words) })
	if i < 0 {
		i, a.constants = len(a.constants), append(a.constants, words)
	}
	return Mem{symbol: fmt.Sprintf("constant%d<>", i), pseudo: "SB"}
}

// write gives out registers and appends the function to the assembly.
func (k *Kernel) write(name string) error {
	if err := k.allocate(); err != nil {
		return err
	}
	const largestUncheckedFrame = 256
	flags := "NOSPLIT"
	if k.frame > largestUncheckedFrame {
		flags = "0"
	}
	out := &k.assembly.text
	fmt.Fprintf(out, "\n// func %s%s\nTEXT ·%[1]s(SB), %[3]s, $%d-%d\n", name, k.signature.rest, flags, k.frame, k.signature.size)
	for _, in := range k.code {
		switch registers := in.registers(); {
		case in.label != 0:
			fmt.Fprintf(out, "%v:\n", in.label)
		case in.format == "", in.isCopy && registers[0].number == registers[1].number:
		case in.encoding != nil:
			fmt.Fprintf(out, "\t%s\n", in.encoded())
		case in.word != 0:
			names := make([]any, len(registers))
			for i, r := range registers {
				in.word |= uint32(r.number) << []int{0, 5, 16}[i]
				names[i] = fmt.Sprint("v", r.number)
			}
			fmt.Fprintf(out, "\tWORD $0x%08x // %s\n", in.word, fmt.Sprintf(in.format, names...))
		default:
			fmt.Fprintf(out, "\t%s\n", fmt.Sprintf(in.format, in.operands...))
		}
	}
	return nil
}
