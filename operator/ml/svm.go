package ml

import (
	"fmt"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// SquaredDistance gives the square of the Euclidean distance from each row of
// x [N features] to each of vectors [V features], as [N V].
//
// Inputs: x, vectors. Output: y.
type SquaredDistance struct{}

// Signature implements [operator.Operator].
func (SquaredDistance) Signature() operator.Signature { return "x:T vectors:T -> y:T" }

// Infer implements [operator.Operator].
func (SquaredDistance) Infer(in []operator.Info) ([]operator.Info, error) {
	x, vectors := in[0], in[1]
	if x.Rank() != 2 || vectors.Rank() != 2 || operator.Differ(x.Shape[1], vectors.Shape[1]) {
		return nil, fmt.Errorf("the input is %v and the vectors %v, want two matrices with rows of one length", x, vectors)
	}
	return []operator.Info{operator.Tensor(x.DType, x.Shape[0], vectors.Shape[0])}, nil
}

// InputAxes implements [operator.Separable].
func (SquaredDistance) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return out.Batch(in[0])
}

// OneVersusOne is a support vector classifier that decides between each pair of
// classes, in the order (0,1), (0,2), ..., (1,2), ... Given the kernel function of each
// row with each support vector [N V], it gives the class that wins most pairs [N], and
// scores: the decision values [N pairs], or with ProbA and ProbB the probabilities [N classes].
//
// Input: kernel. Outputs: class, scores.
type OneVersusOne struct {
	VectorsPerClass []int     `onnx:"vectors_per_class"`
	Coefficients    []float32 `onnx:"coefficients"` // [classes-1 V], as LIBSVM lays them out
	Rho             []float32 `onnx:"rho"`          // added to each pair's decision value d
	// The first of a pair has probability 1/(1+exp(ProbA*d+ProbB)).
	ProbA []float32 `onnx:"prob_a"`
	ProbB []float32 `onnx:"prob_b"`
}

// Signature implements [operator.Operator].
func (OneVersusOne) Signature() operator.Signature {
	return "kernel:float32 -> class:int64 scores:float32"
}

// Infer implements [operator.Operator].
func (op OneVersusOne) Infer(in []operator.Info) ([]operator.Info, error) {
	classes, vectors := len(op.VectorsPerClass), 0
	for _, count := range op.VectorsPerClass {
		if count < 0 || count > len(op.Coefficients) {
			return nil, fmt.Errorf("a class has %d support vectors, want 0 to the %d coefficients", count, len(op.Coefficients))
		}
		vectors += count
	}
	pairs := classes * (classes - 1) / 2
	switch {
	case classes < 2:
		return nil, fmt.Errorf("got %d classes, want at least 2", classes)
	case len(op.Coefficients) != (classes-1)*vectors:
		return nil, fmt.Errorf("got %d coefficients, want %d for each of %d support vectors", len(op.Coefficients), classes-1, vectors)
	case len(op.Rho) != pairs || len(op.ProbA) != len(op.ProbB) || len(op.ProbA) != 0 && len(op.ProbA) != pairs:
		return nil, fmt.Errorf("got %d rho, %d prob_a and %d prob_b, want one for each of %d pairs of classes",
			len(op.Rho), len(op.ProbA), len(op.ProbB), pairs)
	case in[0].Rank() != 2 || operator.Differ(in[0].Shape[1], tensor.Fixed(vectors)):
		return nil, fmt.Errorf("the input is %v, want dims [rows %d]", in[0], vectors)
	}
	rows, scores := in[0].Shape[0], pairs
	if len(op.ProbA) > 0 {
		scores = classes
	}
	return []operator.Info{operator.Tensor(tensor.Int64, rows), operator.Tensor(tensor.Float32, rows, tensor.Fixed(scores))}, nil
}

// InputAxes implements [operator.Separable].
func (OneVersusOne) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return out.Batch(in[0])
}
