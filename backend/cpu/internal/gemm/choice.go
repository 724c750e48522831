package gemm

import (
	"os"
	"slices"
	"sync"

	"github.com/tenon/tenon/backend/cpu/internal/isa"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Choice asks for a product kernel by name. The zero value asks for the best.
// A name that no kernel for bfloat16 has leaves floats to FMA.
type Choice struct {
	Name string
	// Twin runs the kernel's Go twin, on any processor and for products of any size.
	Twin bool
}

// preset stands in for the zero Choice.
var preset = Choice{Name: os.Getenv("TENON_TWIN"), Twin: true}

// Preset makes the zero Choice mean c, and returns what it meant. It is for tests: nothing may be loading.
func Preset(c Choice) Choice {
	previous := preset
	preset = c
	return previous
}

// Choices returns one for each kernel that the processor has at the level in use, and with twins, one for each other that packs its rows.
func Choices(twins bool) []Choice {
	var choices []Choice
	for _, k := range slices.Concat(byteKernels, bfloat16Kernels) {
		c := Choice{Name: k.Name, Twin: !k.runsHere()}
		if (!c.Twin || twins && k.Packed > 0) && !slices.Contains(choices, c) {
			choices = append(choices, c)
		}
	}
	return choices
}

func (k *Kernel) runsHere() bool {
	return simd.LevelOf(k.Needs) == simd.Current() && isa.Enable(k.Needs)
}

func (c Choice) settled() Choice {
	if c.Name == "" {
		return preset
	}
	return c
}

// find returns the first of the kernels that has the name, if c has one; that suits; and that passes a check.
func (c Choice) find(kernels []Kernel, suits func(*Kernel) bool, test *check) *Kernel {
	for i := range kernels {
		switch k := &kernels[i]; {
		case c.Name != "" && c.Name != k.Name, !suits(k):
		case c.Name != "" && c.Twin:
			return k.twin(test.twin)
		case k.runsHere() && test.passedBy(k):
			return k
		}
	}
	return nil
}

// twin returns a kernel with the same tiles that runs in Go, at the level in use.
func (k Kernel) twin(run func(simd.TileArgs)) *Kernel {
	lanes := max(k.Lanes, simd.Current().Lanes())
	if k.Dots != 0 {
		k.Dots = simd.DotsGo
	}
	return &Kernel{
		Name: k.Name + "-twin", MR: k.MR, NR: max(k.NR, lanes), KR: k.KR, Lanes: lanes, Packed: k.Packed, Splits: k.Splits, Dots: k.Dots, isTwin: true,
		Run: run, Depthwise: simd.ByteDepthwiseGo, Blocks: simd.ByteBlocksGo,
	}
}

// findBytes is [Choice.find] that falls back on the best kernel, and at last on the portable one.
func (c Choice) findBytes(suits func(*Kernel) bool, test *check) *Kernel {
	for _, choice := range []Choice{c.settled(), {}} {
		if k := choice.find(byteKernels, suits, test); k != nil {
			return k
		}
	}
	portable := portableBytes
	portable.Lanes = simd.Current().Lanes()
	return &portable
}

// Bytes returns the kernel for products of bytes. If many weights are large, one that saturates is the last resort.
func (c Choice) Bytes(largeWeights bool) *Kernel {
	k := c.findBytes(func(*Kernel) bool { return true }, &bytesCheck)
	if k.Saturates && largeWeights && k.Name != c.settled().Name {
		if exact := (Choice{}).find(byteKernels, func(k *Kernel) bool { return !k.Saturates }, &bytesCheck); exact != nil {
			return exact
		}
	}
	return k
}

// Depthwise returns a kernel that has a Depthwise.
func (c Choice) Depthwise() *Kernel {
	return c.findBytes(func(k *Kernel) bool { return k.Depthwise != nil }, &depthwiseCheck)
}

// Blocks returns a kernel that has Blocks.
func (c Choice) Blocks() *Kernel {
	return c.findBytes(func(k *Kernel) bool { return k.Blocks != nil }, &blocksCheck)
}

// Label returns the name of an operator's kernel that multiplies with k, which may be nil.
func (k *Kernel) Label(name string) string {
	if k == nil {
		return name
	}
	return name + "+" + k.Name
}

// check is what a kernel must pass before its first use. An emulator, a hypervisor or this
// package may be wrong about an instruction, and the next kernel then serves.
type check struct {
	twin   func(simd.TileArgs)
	passes func(*Kernel) bool

	mutex   sync.Mutex
	results map[*Kernel]bool
}

func (c *check) passedBy(k *Kernel) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.results == nil {
		c.results = map[*Kernel]bool{}
	}
	if _, known := c.results[k]; !known {
		c.results[k] = c.passes(k)
	}
	return c.results[k]
}
