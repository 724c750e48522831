package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(DFT{})

// maxSignalLength bounds the sizes that signal operators read from their inputs.
const maxSignalLength = 1 << 24

// signalLength returns the one element of v, which is unknown until its contents are.
func signalLength(v Info, name string, least int) (tensor.Dim, error) {
	if v.Ranked() && Differ(v.Shape.Size(), tensor.Fixed(1)) {
		return tensor.Dim{}, fmt.Errorf("input %q is %v, want one element", name, v)
	}
	values, known := v.Ints()
	switch {
	case known && (values[0] < least || values[0] > maxSignalLength):
		return tensor.Dim{}, fmt.Errorf("input %q is %d, want %d to %d", name, values[0], least, maxSignalLength)
	case known:
		return tensor.Fixed(values[0]), nil
	case v.Values != nil:
		return v.Values[0], nil
	}
	return tensor.Unknown(), nil
}

// checkSamples checks the last axis of a signal, which holds the parts of each number.
func checkSamples(x Info, realOnly bool) error {
	parts, known := x.Shape[x.Rank()-1].Int()
	switch {
	case known && parts != 1 && parts != 2:
		return fmt.Errorf("the signal is %v, want a last dim of 1 (real) or 2 (complex)", x)
	case parts == 2 && realOnly:
		return fmt.Errorf("the signal %v is complex, want a real one for a one-sided transform", x)
	}
	return nil
}

func oneSidedBins(length tensor.Dim) tensor.Dim {
	return length.Div(tensor.Fixed(2)).Add(tensor.Fixed(1))
}

// DFT is the discrete Fourier transform along an axis, by default -2, of a signal that is cut
// or padded with zeros to length. The last axis of x and y holds a real number, or the two
// parts of a complex one.
//
// Inputs: x, length (optional), axis (optional). Output: y.
type DFT struct {
	Inverse bool `onnx:"inverse"`
	// OneSided says that the signal is real, and its spectrum has only the first length/2+1 bins.
	OneSided bool `onnx:"onesided"`
}

// Signature implements [Operator].
func (DFT) Signature() Signature { return "x:T length:int64?! axis:int64?! -> y:T" }

// Infer implements [Operator].
func (op DFT) Infer(in []Info) ([]Info, error) {
	x, axes := in[0], []int{-2}
	if x.Rank() < 2 {
		return nil, fmt.Errorf("the signal is %v, want at least 2 axes", x)
	}
	if err := checkSamples(x, op.OneSided && !op.Inverse); err != nil {
		return nil, err
	}
	if in[2].Present() {
		var known bool
		axes, known = in[2].Ints()
		if !known {
			return []Info{UnknownDims(x.DType, x.Rank())}, nil
		}
	}
	if len(axes) != 1 {
		return nil, fmt.Errorf("got the axes %v, want one", axes)
	}
	axis, err := x.Axis(axes[0])
	if err != nil || axis == x.Rank()-1 {
		return nil, fmt.Errorf("the axis is %d, want any of %v but the last", axes[0], x)
	}
	length, parts := x.Shape[axis], 2
	if op.OneSided && op.Inverse {
		length, parts = length.Sub(tensor.Fixed(1)).Mul(tensor.Fixed(2)), 1
	}
	if in[1].Present() {
		length, err = signalLength(in[1], "length", 1)
		if err != nil {
			return nil, err
		}
	}
	if n, ok := length.Int(); ok && n < 1 {
		return nil, fmt.Errorf("the transform of %v would have length %d, want at least 1", x, n)
	}
	if op.OneSided && !op.Inverse {
		length = oneSidedBins(length)
	}
	shape := slices.Clone(x.Shape)
	shape[axis], shape[len(shape)-1] = length, tensor.Fixed(parts)
	return []Info{Tensor(x.DType, shape...)}, nil
}

// STFT is the [DFT] of each frame of a signal [batch samples 1 or 2], times a window. Frames
// start step apart and have the window's length, or the given one. The result is [batch frames bins 2].
//
// Inputs: x, step, window (optional), length (optional). Output: y.
type STFT struct {
	OneSided bool `onnx:"onesided,default=true"`
}

// Signature implements [Operator].
func (STFT) Signature() Signature { return "x:T step:int64! window:T? length:int64?! -> y:T" }

// Infer implements [Operator].
func (op STFT) Infer(in []Info) ([]Info, error) {
	x, window := in[0], in[2]
	if x.Rank() != 3 {
		return nil, fmt.Errorf("the signal is %v, want 3 axes", x)
	}
	step, err := signalLength(in[1], "step", 1)
	err = errors.Join(err, checkSamples(x, op.OneSided))
	if err != nil {
		return nil, err
	}
	length := x.Shape[1]
	if in[3].Present() {
		length, err = signalLength(in[3], "length", 1)
		if err != nil {
			return nil, err
		}
	}
	if window.Present() {
		if window.Rank() != 1 || in[3].Present() && Differ(window.Shape[0], length) {
			return nil, fmt.Errorf("the window is %v, want a vector as long as a frame (%v)", window, length)
		}
		length = window.Shape[0]
	}
	spare := x.Shape[1].Sub(length)
	if n, ok := spare.Int(); ok && n < 0 || length.Is(0) {
		return nil, fmt.Errorf("a frame has %v samples, want from 1 to the %v of the signal", length, x.Shape[1])
	}
	if op.OneSided {
		length = oneSidedBins(length)
	}
	return []Info{Tensor(x.DType, x.Shape[0], spare.Div(step).Add(tensor.Fixed(1)), length, tensor.Fixed(2))}, nil
}

// CosineWindow gives size points of a window such as Hann's, Hamming's or Blackman's.
// Point n is the sum of Terms[k]*cos(2πkn/N), where N is size if Periodic and otherwise size-1.
//
// Input: size. Output: y.
type CosineWindow struct {
	Terms    []float64
	Periodic bool
}

// Signature implements [Operator].
func (CosineWindow) Signature() Signature { return "size:int64! -> y:float64" }

// Infer implements [Operator].
func (CosineWindow) Infer(in []Info) ([]Info, error) {
	size, err := signalLength(in[0], "size", 0)
	return []Info{Tensor(tensor.Float64, size)}, err
}

// MelWeightMatrix gives the [length/2+1 bands] triangular filters that turn a one-sided
// spectrum into bands from low to high hertz, evenly spaced on the mel scale.
//
// Inputs: bands, length, rate, low, high. Output: y.
type MelWeightMatrix struct{}

// Signature implements [Operator].
func (MelWeightMatrix) Signature() Signature {
	return "bands:int64! length:int64! rate:int64 low:T high:T -> y:float64"
}

// Infer implements [Operator].
func (MelWeightMatrix) Infer(in []Info) ([]Info, error) {
	bands, bandsErr := signalLength(in[0], "bands", 0)
	length, lengthErr := signalLength(in[1], "length", 1)
	for _, v := range in[2:] {
		if Differ(v.Shape.Size(), tensor.Fixed(1)) {
			return nil, fmt.Errorf("the rate or an edge is %v, want one element", v)
		}
	}
	return []Info{Tensor(tensor.Float64, oneSidedBins(length), bands)}, errors.Join(bandsErr, lengthErr)
}
