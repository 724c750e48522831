package operator

import "fmt"

// IgnoredLabel leaves its row out of a [CrossEntropy].
const IgnoredLabel = -100

// CrossEntropy is the mean, over the rows of the logits, of -log(softmax(row)[label]).
// A row lies along the last axis, and the labels have the dims of the other
// axes. If every label is [IgnoredLabel], the result is NaN.
//
// Inputs: logits, labels. Output: loss.
type CrossEntropy struct{}

// Signature implements [Operator].
func (CrossEntropy) Signature() Signature { return "logits:T labels:int64 -> loss:T" }

// Derivative implements [Differentiable].
func (CrossEntropy) Derivative([]Info) Derivative {
	return Derivative{Reads: map[string][]string{"logits": {"logits", "labels"}}}
}

// Infer implements [Operator].
func (CrossEntropy) Infer(in []Info) ([]Info, error) {
	logits, labels := in[0], in[1]
	if logits.Rank() == 0 || !mayHaveDims(labels, logits.Shape[:logits.Rank()-1]...) {
		return nil, fmt.Errorf("the logits are %v and the labels %v, want a label for each row of classes", logits, labels)
	}
	return []Info{Tensor(logits.DType)}, nil
}

// Operations implements [Coster].
func (CrossEntropy) Operations(in, _ []Info) float64 { return 3 * float64(in[0].Len()) }

// SquaredError is the mean of (a-b)², where a and b have the same dims.
//
// Inputs: a, b. Output: loss.
type SquaredError struct{}

// Signature implements [Operator].
func (SquaredError) Signature() Signature { return "a:T b:T -> loss:T" }

// Derivative implements [Differentiable].
func (SquaredError) Derivative([]Info) Derivative {
	return readsOfPair([]string{"a", "b"}, []string{"a", "b"})
}

// Infer implements [Operator].
func (SquaredError) Infer(in []Info) ([]Info, error) {
	if !mayHaveDims(in[0], in[1].Shape...) {
		return nil, fmt.Errorf("got %v and %v, want the same dims", in[0], in[1])
	}
	return []Info{Tensor(in[0].DType)}, wantOneDType(in)
}

// Operations implements [Coster].
func (SquaredError) Operations(in, _ []Info) float64 { return 3 * float64(in[0].Len()) }
