// Package vec turns one description of a micro-kernel into Go assembly for AVX2,
// AVX-512 and NEON.
//
// A description is a Go function that runs once for each [Target] and calls
// methods of [Kernel], each of which emits an instruction or a few. A Go loop in
// it is thus unrolled, while [Kernel.Repeat], [Kernel.While] and [Kernel.Each]
// emit loops. It may ask for [Kernel.Lanes], [Kernel.Registers] and the target.
//
// Values ([Vec], [Int], [Mask]) are virtual registers. Most methods return a new
// one; [Kernel.Set], [Kernel.Inc] and [Kernel.Accumulate] change one in place,
// which is how a value made before a loop is carried round it. A register is
// held from a value's first mention to its last, or to the end of a loop that it
// was made before. Nothing is spilled: a description that needs too many
// registers is an error, and can park values in [Kernel.Scratch].
//
// What the layer lacks is written with [Kernel.X86], [Kernel.NEON], [Kernel.Raw],
// [Kernel.Word] and [Kernel.Encoded], under a test of the target.
package vec

import (
	"errors"
	"fmt"
	"go/format"
	"maps"
	"slices"
	"strings"
)

// Target is a kind of vector. Where several would do, the last one listed here runs.
type Target int

// The targets. A machine at the level AVX-512 also runs AVX2 kernels.
const (
	NEON Target = iota
	AVX2
	AVX512
)

// Common lists of targets. The twin runs wherever no listed target does.
var (
	All = []Target{NEON, AVX2, AVX512}
	X86 = []Target{AVX2, AVX512}
)

var targets = [...]struct{ suffix, arch, condition string }{
	NEON:   {"NEON", "arm64", "onARM64 && level == NEON"},
	AVX2:   {"AVX2", "amd64", "onAMD64 && level >= AVX2"},
	AVX512: {"AVX512", "amd64", "onAMD64 && level == AVX512"},
}

// IsNEON reports whether the target is NEON.
func (t Target) IsNEON() bool { return t == NEON }

// IsAVX512 reports whether the target is AVX-512.
func (t Target) IsAVX512() bool { return t == AVX512 }

// File collects the micro-kernels that are generated together.
type File struct {
	source   strings.Builder
	assembly map[string]*assembly
	errs     []error
}

// assembly is the code for one architecture and the constants that it reads.
type assembly struct {
	text      strings.Builder
	constants [][]uint32
}

// Kernel adds a micro-kernel. The declaration is a Go function's, without "func",
// such as "dot(a, b []float32) float32". A function of that name is generated,
// which calls the assembly or else the twin, dotGo.
func (f *File) Kernel(declaration string, on []Target, describe func(k *Kernel)) {
	s, err := parseSignature(declaration)
	if err != nil {
		f.errs = append(f.errs, err)
		return
	}
	var cases []string
	for _, t := range bestFirst(on) {
		cases = append(cases, targets[t].condition+":\n"+s.call(targets[t].suffix))
		f.assemble(s.name+targets[t].suffix, s, t, describe)
	}
	f.dispatch(s, cases)
}

// Family adds a micro-kernel that has assembly of its own for each of some numbers, on the targets listed for that number.
// The generated function and its twin take the number as one more argument. They have no result.
func (f *File) Family(declaration string, on map[int][]Target, describe func(k *Kernel, number int)) {
	s, err := parseSignature(declaration)
	if err != nil {
		f.errs = append(f.errs, err)
		return
	}
	var cases []string
	for _, number := range slices.Sorted(maps.Keys(on)) {
		for _, t := range bestFirst(on[number]) {
			suffix := fmt.Sprint(number, targets[t].suffix)
			// An unoptimised build drops the calls of other architectures only if the constant is an operand of the outermost &&.
			arch, level, _ := strings.Cut(targets[t].condition, " && ")
			cases = append(cases, fmt.Sprintf("%s && (%s && number == %d):\n%s", arch, level, number, s.call(suffix)))
			f.assemble(s.name+suffix, s, t, func(k *Kernel) { describe(k, number) })
		}
	}
	s.names, s.rest = append(s.names, "number"), strings.TrimSuffix(s.rest, ")")+", number int)"
	f.dispatch(s, cases)
}

func bestFirst(on []Target) []Target {
	return slices.SortedFunc(slices.Values(on), func(a, b Target) int { return int(b - a) })
}

// dispatch writes the function that runs the first case that applies, or else the twin.
func (f *File) dispatch(s signature, cases []string) {
	fmt.Fprintf(&f.source, "\nfunc %s%s {\nswitch {\ncase %s\ndefault:\n%s\n}\n}\n", s.name, s.rest, strings.Join(cases, "\ncase "), s.call("Go"))
}

// Product adds a micro-kernel that a descriptor in package gemm chooses, since it may need more than its
// target has. It is exported under the name, and takes its arguments by value, so that
// they do not escape through the descriptor. The description finds their address in "args".
func (f *File) Product(name, argsType string, on Target, describe func(k *Kernel)) {
	s, err := parseSignature("run" + name + "(args *" + argsType + ")")
	if err != nil {
		f.errs = append(f.errs, err)
		return
	}
	fmt.Fprintf(&f.source, "\n// %s is a micro-kernel for %s, as [%s] describes it.\n", name, targets[on].arch, argsType)
	fmt.Fprintf(&f.source, "func %s(args %s) {\nif on%s {\n%s(&args)\n}\n}\n", name, argsType, strings.ToUpper(targets[on].arch), s.name)
	f.assemble(s.name, s, on, describe)
}

func (f *File) assemble(name string, s signature, on Target, describe func(k *Kernel)) {
	fmt.Fprintf(&f.source, "\n//go:noescape\nfunc %s%s\n", name, s.rest)
	k := &Kernel{Target: on, signature: s, assembly: f.assemblyFor(on)}
	describe(k)
	k.Return()
	if err := k.write(name); err != nil {
		f.errs = append(f.errs, fmt.Errorf("%s: %w", name, err))
	}
}

func (f *File) assemblyFor(t Target) *assembly {
	if f.assembly == nil {
		f.assembly = map[string]*assembly{}
	}
	arch := targets[t].arch
	if f.assembly[arch] == nil {
		f.assembly[arch] = &assembly{}
	}
	return f.assembly[arch]
}

// Outputs returns the generated files, by the ends of their names.
func (f *File) Outputs() (map[string][]byte, error) {
	const header = "// Code generated by gen. DO NOT EDIT.\n\n"
	imports := ""
	if strings.Contains(f.source.String(), "unsafe.") {
		imports = "\nimport \"unsafe\"\n"
	}
	source, err := format.Source([]byte(header + "package simd\n" + imports + f.source.String()))
	outputs := map[string][]byte{"_gen.go": source}
	for arch, a := range f.assembly {
		text := []byte(header + "//go:build !purego\n\n#include \"go_asm.h\"\n#include \"textflag.h\"\n" + a.text.String())
		for i, words := range a.constants {
			text = append(text, '\n')
			for j := 0; j < len(words); j += 2 {
				text = fmt.Appendf(text, "DATA constant%d<>+%d(SB)/8, $0x%08x%08x\n", i, 4*j, words[j+1], words[j])
			}
			text = fmt.Appendf(text, "GLOBL constant%d<>(SB), RODATA|NOPTR, $%d\n", i, 4*len(words))
		}
		outputs["_gen_"+arch+".s"] = text
	}
	return outputs, errors.Join(append(f.errs, err)...)
}
