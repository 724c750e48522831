package quant

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// AccuracyInt8 is the [MatMulNBits.AccuracyLevel] that lets a backend round each block of the input to 8 bits.
const AccuracyInt8 = 4

// MatMulNBits multiplies rows of K elements with a quantised K by N weight, and adds a bias.
//
// Each column of the weight is cut into blocks, the last filled up, that have
// their own scale and zero. The codes, scales and zeros each lie column after
// column, in any dims. Codes are unsigned and packed into bytes, the first in
// the lowest bits. Zeros are floats, or are packed likewise with each column
// starting a new byte; without them a zero is 2**(Bits-1). If there are groups,
// they say whose block's scale and zero each of the K rows takes.
//
// Inputs: x, codes, scales, zeros (optional), groups (optional), bias (optional). Output: y.
type MatMulNBits struct {
	K             int `onnx:"K,required"`
	N             int `onnx:"N,required"`
	Bits          int `onnx:"bits,default=4"`      // 2, 4 or 8
	BlockSize     int `onnx:"block_size,required"` // a power of two from 16 on
	AccuracyLevel int `onnx:"accuracy_level"`      // the input may be rounded: 2 to float16, 3 to bfloat16, 4 to int8
}

// The positions of the inputs of [MatMulNBits].
const (
	NBitsInput = iota
	NBitsCodes
	NBitsScales
	NBitsZeros
	NBitsGroups
	NBitsBias
)

// Signature implements [operator.Operator]. Any rank is taken, since the weight is packed, so must be checked, before any run.
func (MatMulNBits) Signature() operator.Signature {
	return "x:T codes:uint8 scales:T zeros:Z? groups:int32? bias:T? -> y:T; any rank"
}

// Blocks returns the number of blocks in a column.
func (op MatMulNBits) Blocks() int { return (op.K-1)/op.BlockSize + 1 }

// Infer implements [operator.Operator].
func (op MatMulNBits) Infer(in []operator.Info) ([]operator.Info, error) {
	x := in[0]
	switch {
	case op.Bits != 2 && op.Bits != 4 && op.Bits != 8:
		return nil, fmt.Errorf("bits is %d, want 2, 4 or 8", op.Bits)
	case op.BlockSize < 16 || op.BlockSize > 1<<20 || bits.OnesCount(uint(op.BlockSize)) != 1:
		return nil, fmt.Errorf("block_size is %d, want a power of two from 16 to 2**20", op.BlockSize)
	case min(op.K, op.N) < 1 || max(op.K, op.N) > math.MaxInt32:
		return nil, fmt.Errorf("K is %d and N is %d, want each from 1 to %d", op.K, op.N, math.MaxInt32)
	case x.Rank() == 0 || x.Ranked() && operator.Differ(x.Shape[x.Rank()-1], tensor.Fixed(op.K)):
		return nil, fmt.Errorf("the input is %v, want rows of K = %d", x, op.K)
	case in[1].DType != tensor.Uint8 || in[3].Present() && in[3].DType != tensor.Uint8 && !in[3].DType.IsFloat():
		return nil, fmt.Errorf("the codes are %v and the zeros %v, want uint8, or floats for the zeros", in[1], in[3])
	}
	zeros := op.Blocks()
	if in[3].DType == tensor.Uint8 {
		zeros = (zeros*op.Bits + 7) / 8
	}
	params, _, _ := op.Signature().Parse()
	for i, want := range []int{1: op.N * op.Blocks() * (op.BlockSize * op.Bits / 8), op.N * op.Blocks(), op.N * zeros, op.K, op.N} {
		got := in[i].Shape.Size()
		paddedGroups := i == 4 && got.Is(op.Blocks()*op.BlockSize)
		if i > 0 && in[i].Ranked() && operator.Differ(got, tensor.Fixed(want)) && !paddedGroups {
			return nil, fmt.Errorf("input %q is %v, want %d elements", params[i].Name, in[i], want)
		}
	}
	if !x.Ranked() {
		return in[:1], nil
	}
	return []operator.Info{operator.Tensor(x.DType, append(slices.Clone(x.Shape[:x.Rank()-1]), tensor.Fixed(op.N))...)}, nil
}

// InputAxes implements [operator.Separable].
func (MatMulNBits) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return out.Except(-1, in[0])
}

// Operations implements [operator.Coster].
func (op MatMulNBits) Operations(_, out []operator.Info) float64 {
	return 2 * float64(op.K) * float64(out[0].Len())
}
