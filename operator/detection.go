package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(NonMaxSuppression{})

// NonMaxSuppression picks, for each batch and class, at most limit of the boxes [batch N 4]
// whose scores [batch classes N] are above minScore. It takes the best first, and drops a box
// whose intersection over union with one that it has taken is above maxOverlap. Each row of
// the result is a batch, a class and a box.
//
// Inputs: boxes, scores, limit (optional), maxOverlap (optional), minScore (optional). Output: selected.
type NonMaxSuppression struct {
	// Centered says that a box is its center and its size, not two opposite corners.
	Centered bool `onnx:"center_point_box"`
}

// Signature implements [Operator].
func (NonMaxSuppression) Signature() Signature {
	return "boxes:float32 scores:float32 limit:int64? maxOverlap:float32? minScore:float32? -> selected:int64; any rank"
}

// Infer implements [Operator].
func (NonMaxSuppression) Infer(in []Info) ([]Info, error) {
	if boxes, scores := in[0], in[1]; boxes.Ranked() && scores.Ranked() {
		if scores.Rank() != 3 || !MayEqual(boxes.Shape, tensor.Shape{scores.Shape[0], scores.Shape[2], tensor.Fixed(4)}) {
			return nil, fmt.Errorf("the boxes are %v and the scores %v, want [batch N 4] and [batch classes N]", boxes, scores)
		}
	}
	for _, v := range in[2:] {
		if v.Sized() && v.Len() > 1 {
			return nil, fmt.Errorf("the limit or a threshold is %v, want one element", v)
		}
	}
	return []Info{Tensor(tensor.Int64, tensor.Unknown(), tensor.Fixed(3))}, nil
}
