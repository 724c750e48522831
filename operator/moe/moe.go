// Package moe declares the products of a mixture of experts, in which each row
// meets only the weights that a router chose for it. Routing and activations are ordinary operators.
package moe

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// ExpertMatMul multiplies rows by the weights of their chosen experts:
//
//	y[r, c] = w[e]·x[r, c] + bias[e], where e = chosen[r, c]
//
// x is [rows, choices, K], or [rows, 1, K] if a row's experts share their input.
// w is [experts, N, K], chosen [rows, choices], bias [experts, N] and y [rows, choices, N].
//
// Inputs: x, w, chosen, bias (optional). Output: y.
type ExpertMatMul struct{}

// The positions of the inputs of [ExpertMatMul].
const (
	Input = iota
	Weight
	Chosen
	Bias
)

// Signature implements [operator.Operator]. Any rank is taken, since the weights must be checked before they are packed or decomposed.
func (ExpertMatMul) Signature() operator.Signature {
	return "x:T w:T chosen:int64 bias:T? -> y:T; any rank"
}

// Infer implements [operator.Operator].
func (ExpertMatMul) Infer(in []operator.Info) ([]operator.Info, error) {
	if err := checkWeight(in[Weight]); err != nil {
		return nil, err
	}
	return infer(in[Input], in[Chosen], in[Bias], in[Weight].Dims())
}

// InputAxes implements [operator.Separable].
func (ExpertMatMul) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return rowAxes(in, out, Chosen)
}

// Operations implements [operator.Coster].
func (ExpertMatMul) Operations(in, out []operator.Info) float64 {
	return 2 * float64(in[Input].Dims()[2]) * float64(out[0].Len())
}

// ExpertMatMulNBits is [ExpertMatMul] with weights of (code - zero) * scale.
//
// The codes are [experts, N, K*Bits/8], packed from the low bits up. The scales are [experts, N, blocks].
// The zeros are packed as the codes are, into [experts, N, ⌈blocks*Bits/8⌉]; without them each is 2**(Bits-1).
//
// Inputs: x, codes, scales, zeros (optional), chosen, bias (optional). Output: y.
type ExpertMatMulNBits struct {
	Bits int // 2, 4 or 8
	// BlockSize is a power of two from 16 on that divides K. If it is 0, one block spans K, which is a multiple of 16.
	BlockSize int
}

// The positions of the inputs of [ExpertMatMulNBits]. All but the chosen experts lie where MatMulNBits has them.
const (
	NBitsInput = iota
	NBitsCodes
	NBitsScales
	NBitsZeros
	NBitsChosen
	NBitsBias
)

// Signature implements [operator.Operator]. Any rank is taken, since the weights must be checked before they are packed or decomposed.
func (ExpertMatMulNBits) Signature() operator.Signature {
	return "x:T codes:uint8 scales:T zeros:uint8? chosen:int64 bias:T? -> y:T; any rank"
}

// Blocks returns K and the number of blocks along it, given codes that have passed Infer.
func (op ExpertMatMulNBits) Blocks(codes operator.Info) (depth, blocks int) {
	depth = codes.Dims()[2] * (8 / op.Bits)
	if op.BlockSize == 0 {
		return depth, 1
	}
	return depth, depth / op.BlockSize
}

// Infer implements [operator.Operator].
func (op ExpertMatMulNBits) Infer(in []operator.Info) ([]operator.Info, error) {
	const leastBlock = 16
	codes, scales, zeros := in[NBitsCodes], in[NBitsScales], in[NBitsZeros]
	if err := checkWeight(codes); err != nil {
		return nil, err
	}
	switch {
	case op.Bits != 2 && op.Bits != 4 && op.Bits != 8:
		return nil, fmt.Errorf("the weights have %d bits, want 2, 4 or 8", op.Bits)
	case op.BlockSize != 0 && (op.BlockSize < leastBlock || bits.OnesCount(uint(op.BlockSize)) != 1):
		return nil, fmt.Errorf("the block size is %d, want 0 or a power of two from %d on", op.BlockSize, leastBlock)
	case codes.DType != tensor.Uint8 || zeros.Present() && zeros.DType != tensor.Uint8:
		return nil, fmt.Errorf("the codes are %v and the zeros %v, want uint8", codes, zeros)
	}
	experts, width := codes.Dims()[0], codes.Dims()[1]
	depth, blocks := op.Blocks(codes)
	zeroBytes := (blocks*op.Bits + 7) / 8
	switch unit := max(op.BlockSize, leastBlock); {
	case depth%unit != 0:
		return nil, fmt.Errorf("the codes %v hold rows of %d weights, want a multiple of %d", codes, depth, unit)
	case !mayHaveDims(scales, experts, width, blocks):
		return nil, fmt.Errorf("the scales are %v, want [%d %d %d]", scales, experts, width, blocks)
	case zeros.Present() && !mayHaveDims(zeros, experts, width, zeroBytes):
		return nil, fmt.Errorf("the zeros are %v, want [%d %d %d]", zeros, experts, width, zeroBytes)
	}
	return infer(in[NBitsInput], in[NBitsChosen], in[NBitsBias], []int{experts, width, depth})
}

// InputAxes implements [operator.Separable].
func (ExpertMatMulNBits) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return rowAxes(in, out, NBitsChosen)
}

// Operations implements [operator.Coster].
func (ExpertMatMulNBits) Operations(in, out []operator.Info) float64 {
	return ExpertMatMul{}.Operations(in, out)
}

// rowAxes is InputAxes, given the position of the chosen experts.
func rowAxes(in []operator.Info, out operator.OutputAxis, chosen int) []int {
	if out.Batch(in[Input], in[chosen]) == nil {
		return nil
	}
	axes := slices.Repeat([]int{operator.Whole}, len(in))
	axes[Input], axes[chosen] = 0, 0
	return axes
}

func checkWeight(w operator.Info) error {
	if w.Rank() != 3 || !w.Sized() || w.Len() < 1 || max(w.Dims()[0], w.Dims()[1], w.Dims()[2]) > math.MaxInt32/4 {
		return fmt.Errorf("the experts' weights are %v, want known dims [experts outputs inputs], each above 0", w)
	}
	return nil
}

// infer checks the inputs that both operators have, against the dims of the weights as floats.
func infer(x, chosen, bias operator.Info, weight []int) ([]operator.Info, error) {
	experts, width, depth := weight[0], weight[1], weight[2]
	switch {
	case chosen.Rank() != 2:
		return nil, fmt.Errorf("the chosen experts are %v, want [rows choices]", chosen)
	case !x.DType.IsFloat() || x.Rank() != 3 || operator.Differ(x.Shape[2], tensor.Fixed(depth)):
		return nil, fmt.Errorf("the experts' input is %v, want floats in rows of %d", x, depth)
	case operator.Differ(x.Shape[0], chosen.Shape[0]):
		return nil, fmt.Errorf("the input has %v rows and experts were chosen for %v, want one number", x.Shape[0], chosen.Shape[0])
	case operator.Differ(x.Shape[1], tensor.Fixed(1)) && operator.Differ(x.Shape[1], chosen.Shape[1]):
		return nil, fmt.Errorf("the experts' input is %v, want 1 or %v along its second axis", x, chosen.Shape[1])
	case bias.Present() && !mayHaveDims(bias, experts, width):
		return nil, fmt.Errorf("the experts' bias is %v, want [%d %d]", bias, experts, width)
	}
	return []operator.Info{operator.Tensor(x.DType, x.Shape[0], chosen.Shape[1], tensor.Fixed(width))}, nil
}

func mayHaveDims(v operator.Info, dims ...int) bool {
	return !v.Ranked() || operator.MayEqual(v.Shape, tensor.ShapeOf(dims...))
}
