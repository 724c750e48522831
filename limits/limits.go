// Package limits says how much a model may ask of the process. A small file can ask
// for terabytes or for a billion nodes, and Go cannot recover from running out of memory.
//
// The root package has these types as Limits, Usage and LimitError.
package limits

import "fmt"

// Set holds the limits of one model. A field that is 0 has its default. The defaults
// for bytes are shares of the machine's memory, or of the container's if that is less.
type Set struct {
	// TensorBytes bounds any one value, with its strings or items. The default is a half.
	TensorBytes int64
	// RunBytes bounds all that one run holds: its arena, scratch and outputs, and those
	// of its loops and branches. The default is a half.
	RunBytes int64
	// WeightBytes bounds the weights as a model keeps them, dense and packed. The default is nine tenths.
	WeightBytes int64

	// Nodes bounds the nodes in the file. The default is 1,000,000.
	Nodes int
	// ExpandedNodes bounds them once each call of a function is replaced by its nodes. The default is Nodes.
	ExpandedNodes int
	// Nesting bounds how deeply bodies and functions lie within each other. The default is 64, and the most 1,000.
	Nesting int

	// FoldedBytes bounds the constants that are computed while a model opens, beyond 16 times
	// those that it came with. What is past it is left for runs to compute. The default is an eighth.
	FoldedBytes int64
	// FoldedOperations likewise bounds the arithmetic on them, beyond
	// 256 operations for each byte that it came with. The default is 2^35.
	FoldedOperations int64
}

// Usage is the bytes of host memory that models hold. Devices count their own.
type Usage struct {
	// Weights is all that lasts as long as a model, packed or not.
	Weights int64
	// Arenas is the memory of runs in flight, with their scratch and outputs, and what is kept for the next runs.
	Arenas int64
	// States is what they carry from run to run, such as a decoder's cache.
	States int64
}

// Error says that a model or a run would pass a limit.
type Error struct {
	Limit    string // the name of a field of [Set], or "Budget"
	What     string // such as "the bytes of a run"
	Got, Max int64  // counting may stop soon after Max
}

func (e *Error) Error() string {
	setting := "Limits." + e.Limit
	if e.Limit == "Budget" {
		setting = "the budget that models share"
	}
	return fmt.Sprintf("%s would reach %d, want at most %d (%s)", e.What, e.Got, e.Max, setting)
}
