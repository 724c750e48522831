package quantized

import (
	"encoding/binary"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// FlipSign gives int8 codes as uint8 ones that are 128 more, or the reverse.
type FlipSign struct{}

// Signature implements [operator.Operator].
func (FlipSign) Signature() operator.Signature { return "x:A -> y:B; fixed A B" }

// IsPointwise implements [operator.Pointwise].
func (FlipSign) IsPointwise() {}

// Infer implements [operator.Operator].
func (FlipSign) Infer(in []operator.Info) ([]operator.Info, error) {
	if in[0].DType == tensor.Int8 {
		return []operator.Info{in[0].As(tensor.Uint8)}, nil
	}
	return []operator.Info{in[0].As(tensor.Int8)}, nil
}

// flipSign returns codes in their other dtype.
func flipSign(e *rewrite.Editor, codes *graph.Value) *graph.Value { return e.Fold(FlipSign{}, codes) }

func cancelFlips(e *rewrite.Editor, n *graph.Node, _ FlipSign) {
	if inner, _, ok := rewrite.MadeBy[FlipSign](n.In[0]); ok {
		e.Replace(n.Out[0], inner.In[0])
	}
}

type flipSigns[From, To int8 | uint8] struct {
	backend.In1[FlipSign, From, To]
}

func (flipSigns[From, To]) Bind(_ FlipSign, n *backend.Node) (backend.Step, error) {
	n.InPlace(0, 0)
	return backend.Split(n.In[0].Len(), 0.1, flipRange), nil
}

func flipRange(f *backend.Frame, _, lo, hi int) {
	x, y := backend.In[uint8](f, 0)[lo:hi], backend.Out[uint8](f, 0)[lo:hi]
	for ; len(x) >= 8; x, y = x[8:], y[8:] {
		binary.NativeEndian.PutUint64(y, binary.NativeEndian.Uint64(x)^0x8080808080808080)
	}
	for i, code := range x {
		y[i] = code ^ 0x80
	}
}
