package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// Seed says where a random operator's numbers come from. With the zero value they are new on every run.
type Seed struct {
	Fixed bool // every run draws the same numbers, which Value picks
	Value float32
}

// random is embedded by operators that draw random numbers.
type random struct{}

// IsRandom implements [Random].
func (random) IsRandom() bool { return true }

// randomFill is embedded by operators that give floats of the shape that their input lists.
type randomFill struct{ random }

// Signature implements [Operator].
func (randomFill) Signature() Signature { return "shape:int64! -> y:T; any rank" }

func inferRandomFill(dtype tensor.DType, dims Info) ([]Info, error) {
	if !dtype.IsFloat() {
		return nil, fmt.Errorf("the dtype is %v, want a float", dtype)
	}
	shape, err := listOf("shape", dims)
	if shape == nil {
		return []Info{Unranked(dtype)}, err
	}
	return []Info{Tensor(dtype, shape...)}, nil
}

// RandomUniform draws numbers evenly from Low up to High.
//
// Input: shape. Output: y.
type RandomUniform struct {
	randomFill
	DType tensor.DType `onnx:"dtype"`
	Low   float32      `onnx:"low"`
	High  float32      `onnx:"high,default=1"`
	Seed  Seed
}

// Infer implements [Operator].
func (op RandomUniform) Infer(in []Info) ([]Info, error) { return inferRandomFill(op.DType, in[0]) }

// RandomNormal draws numbers from the normal distribution whose standard deviation is Scale.
//
// Input: shape. Output: y.
type RandomNormal struct {
	randomFill
	DType tensor.DType `onnx:"dtype"`
	Mean  float32      `onnx:"mean"`
	Scale float32      `onnx:"scale,default=1"`
	Seed  Seed
}

// Infer implements [Operator].
func (op RandomNormal) Infer(in []Info) ([]Info, error) { return inferRandomFill(op.DType, in[0]) }

// Multinomial draws classes for each row of a matrix that holds the logarithms of their weights.
//
// Input: x. Output: classes.
type Multinomial struct {
	random
	Samples int `onnx:"sample_size,default=1"` // for each row
	Seed    Seed
}

// Signature implements [Operator].
func (Multinomial) Signature() Signature { return "x:T -> classes:int64" }

// Infer implements [Operator].
func (op Multinomial) Infer(in []Info) ([]Info, error) {
	if in[0].Rank() != 2 || in[0].Shape[1].Is(0) {
		return nil, fmt.Errorf("the input is %v, want rows of at least one class", in[0])
	}
	return []Info{Tensor(tensor.Int64, in[0].Shape[0], tensor.Fixed(op.Samples))}, nil
}

// Dropout sets each element to 0 with the probability ratio, which is from 0
// up to 1, and divides the others by 1-ratio. The mask tells which it kept.
//
// Inputs: x, ratio. Outputs: y, mask.
type Dropout struct{ random }

// Signature implements [Operator].
func (Dropout) Signature() Signature { return "x:T ratio:float64 -> y:T mask:bool" }

// Derivative implements [Differentiable].
func (Dropout) Derivative([]Info) Derivative { return reads("ratio", "mask") }

// Infer implements [Operator].
func (Dropout) Infer(in []Info) ([]Info, error) {
	return []Info{in[0], in[0].As(tensor.Bool)}, oneElement("ratio", in[1])
}
