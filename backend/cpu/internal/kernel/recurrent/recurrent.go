// Package recurrent holds the kernels of RNN, GRU and LSTM.
//
// The three share one loop. It multiplies the inputs of many steps by w at once;
// then each step adds the product of its state with r, and a cell turns those
// gates into the next state.
package recurrent

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// Kernels returns the package's kernels, whose products are by the given choice.
func Kernels(products gemm.Choice) []backend.Kernel {
	layers := []operator.Operator{operator.RNN{}, operator.GRU{}, operator.LSTM{}}
	return slices.Concat(
		backend.Shared{recurrent[float32]{choice: products}, recurrent[float64]{}}.Forward(layers...),
		floats.GradientOf[signature[float32], signature[float64]](bindBackward[float32], bindBackward[float64]).Backward(layers...),
	)
}

// The places of the inputs and outputs.
const (
	inX = iota
	inW
	inR
	inBias
	inLengths
	inH
	inC
	inPeepholes
)

const (
	outY = iota
	outH
	outC
)

// The cells, by their number of gates.
const (
	simpleGates = 1
	gruGates    = 3
	lstmGates   = 4
)

// cell is any of the three operators.
type cell struct {
	operator.Recurrence
	gates                                     int
	linearBeforeReset, coupleForget, quantize bool
}

func cellOf(op operator.Operator) cell {
	switch op := op.(type) {
	case operator.LSTM:
		return cell{Recurrence: op.Recurrence, gates: lstmGates, coupleForget: op.CoupleForget, quantize: op.Quantize}
	case operator.GRU:
		return cell{Recurrence: op.Recurrence, gates: gruGates, linearBeforeReset: op.LinearBeforeReset}
	}
	return cell{Recurrence: op.(operator.RNN).Recurrence, gates: simpleGates}
}

// functions returns ONNX's f, g and h for a direction.
func (c *cell) functions(direction int) []operator.GateFunction {
	switch count := len(c.Functions) / c.Direction.Count(); {
	case count > 0:
		return c.Functions[direction*count:]
	case c.gates == simpleGates:
		return usualFunctions[1:]
	}
	return usualFunctions
}

func (c *cell) isUsualLSTM() bool {
	for i, f := range c.Functions {
		if f != usualFunctions[i%len(usualFunctions)] {
			return false
		}
	}
	return c.gates == lstmGates && !c.coupleForget && c.Clip <= 0
}

var usualFunctions = []operator.GateFunction{{Kind: operator.GateSigmoid}, {Kind: operator.GateTanh}, {Kind: operator.GateTanh}}

type signature[T simd.Float] func(x, w, r, bias T, lengths int32) T

type recurrent[T simd.Float] struct {
	backend.Sig[operator.Operator, signature[T]]
	w, r   []T // packed, if they are constant
	choice gemm.Choice
	unit   *gemm.Unit
}

func (k recurrent[T]) Name() string { return k.unit.Label("recurrent") }

func (k recurrent[T]) Load(op operator.Operator, n *backend.Node) (backend.Binder[operator.Operator], error) {
	gates := cellOf(op).gates
	k.w, k.r = packConstant[T](n, inW, gates), packConstant[T](n, inR, gates)
	k.unit = k.choice.UnitOf(n)
	if n.In[inW].Sized() && n.In[inR].Sized() {
		w := weightsOf[T](n, inW, gates)
		k.unit = k.unit.For(gemm.RowsOf(n.In[inX], w.depth), max(w.depth, w.hidden), w.hidden)
	}
	return k, nil
}

func (k recurrent[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	return newLayer(cellOf(op), n, k.w, k.r, k.unit).run, nil
}
