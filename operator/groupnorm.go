package operator

import "fmt"

var _ = inONNX(LRN{})

// GroupNorm gives each group of channels, in each item of a batch, mean 0 and
// variance 1, and then scales and shifts each channel. Channels are axis 1.
//
// Inputs: x, scale, bias. Output: y.
type GroupNorm struct {
	Groups     int // 0 makes each channel a group, which is instance normalisation
	Epsilon    float32
	Activation Activation
}

// Signature implements [Operator].
func (GroupNorm) Signature() Signature { return "x:T scale:T bias:T -> y:T" }

// Infer implements [Operator].
func (op GroupNorm) Infer(in []Info) ([]Info, error) {
	x := in[0]
	if err := wantChannels(x); err != nil {
		return nil, err
	}
	if channels, _ := x.Shape[1].Int(); op.Groups < 0 || channels%max(op.Groups, 1) != 0 {
		return nil, fmt.Errorf("there are %d groups, want a number that divides the channels of %v", op.Groups, x)
	}
	for _, v := range in[1:] {
		if v.Rank() != 1 || Differ(v.Shape[0], x.Shape[1]) {
			return nil, fmt.Errorf("the scale and bias are %v and %v, want an element for each channel of %v", in[1], in[2], x)
		}
	}
	return in[:1], wantOneDType(in)
}

// InputAxes implements [Separable].
func (GroupNorm) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }

func wantChannels(x Info) error {
	if x.Rank() < 2 {
		return fmt.Errorf("the input is %v, want axes for the batch and the channels", x)
	}
	return nil
}

// LRN divides each element by (Bias + Alpha*mean)**Beta, where the mean is of
// the squares in the Size channels around it. Channels are axis 1, with zeros beyond.
//
// Input: x. Output: y.
type LRN struct {
	Size  int     `onnx:"size,required"`
	Alpha float32 `onnx:"alpha,default=0.0001"`
	Beta  float32 `onnx:"beta,default=0.75"`
	Bias  float32 `onnx:"bias,default=1"`
}

// Signature implements [Operator].
func (LRN) Signature() Signature { return "x:T -> y:T" }

// Infer implements [Operator].
func (op LRN) Infer(in []Info) ([]Info, error) {
	if op.Size < 1 {
		return nil, fmt.Errorf("the size is %d, want at least 1", op.Size)
	}
	return in[:1], wantChannels(in[0])
}

// InputAxes implements [Separable].
func (LRN) InputAxes(in []Info, out OutputAxis) []int { return out.Batch(in[0]) }
