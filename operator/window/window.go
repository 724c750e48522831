// Package window is the geometry of a window that slides over an image, which
// convolutions and pools share. An operator's attributes convert to a [Spec]:
//
//	axes := window.Spec(op.Window).Over(x.Dims()[2:], w.Dims()[2:], y.Dims()[2:])
package window

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// The values of [Spec.AutoPad] other than none.
const (
	SameUpper = "SAME_UPPER"
	SameLower = "SAME_LOWER"
	Valid     = "VALID"
)

// Spec has the fields of operator.Window.
type Spec struct {
	Kernel    []int
	Strides   []int
	Dilations []int
	Pads      []int
	AutoPad   string
}

// Check refuses attributes that do not suit an image with so many spatial axes.
func (s Spec) Check(axes int) error {
	if !slices.Contains([]string{"", "NOTSET", SameUpper, SameLower, Valid}, s.AutoPad) {
		return fmt.Errorf("auto_pad is %q, want NOTSET, SAME_UPPER, SAME_LOWER or VALID", s.AutoPad)
	}
	return cmp.Or(
		CheckList("kernel_shape", s.Kernel, axes, 1), CheckList("strides", s.Strides, axes, 1),
		CheckList("dilations", s.Dilations, axes, 1), CheckList("pads", s.Pads, 2*axes, 0))
}

// CheckList refuses an attribute unless it is empty or has count numbers, none below least.
func CheckList(name string, list []int, count, least int) error {
	const most = math.MaxInt32 // so that products of two cannot overflow
	if len(list) > 0 && (len(list) != count || slices.Min(list) < least || slices.Max(list) > most) {
		return fmt.Errorf("%s is %v, want %d numbers from %d to %d", name, list, count, least, most)
	}
	return nil
}

// Same reports whether the padding follows from the size of the image.
func (s Spec) Same() bool { return s.AutoPad == SameUpper || s.AutoPad == SameLower }

// Axis returns the stride, the dilation and the stated padding of an axis.
func (s Spec) Axis(i int) Axis {
	a := Axis{Stride: 1, Dilation: 1}
	if len(s.Strides) > 0 {
		a.Stride = s.Strides[i]
	}
	if len(s.Dilations) > 0 {
		a.Dilation = s.Dilations[i]
	}
	if len(s.Pads) > 0 && !s.Same() && s.AutoPad != Valid {
		a.Before, a.After = s.Pads[i], s.Pads[len(s.Pads)/2+i]
	}
	return a
}

// Positions returns the number of places that the window takes along axis i, and refuses fewer than fewest.
// With ceil the last may overhang the padding, unless it would start there.
func (s Spec) Positions(i int, in, kernel tensor.Dim, ceil bool, fewest int) (tensor.Dim, error) {
	a, one := s.Axis(i), tensor.Fixed(1)
	stride := tensor.Fixed(a.Stride)
	ceilDiv := func(d tensor.Dim) tensor.Dim { return d.Add(stride).Sub(one).Div(stride) }
	if s.Same() {
		return ceilDiv(in), nil
	}
	span := kernel.Sub(one).Mul(tensor.Fixed(a.Dilation)).Add(one)
	room := in.Add(tensor.Fixed(a.Before + a.After)).Sub(span)
	count := room.Div(stride).Add(one)
	if ceil && s.AutoPad != Valid {
		count = ceilDiv(room).Add(one)
		if starts := ceilDiv(in.Add(tensor.Fixed(a.Before))); count.Min(starts) != count {
			count = count.Sub(one).Max(count.Min(starts))
		}
	}
	if n, ok := count.Int(); ok && n < fewest && !in.Is(0) {
		return count, fmt.Errorf("the window spans %v along spatial axis %d, want at most the padded input's %v", span, i, room.Add(span))
	}
	return count, nil
}

// Taps returns how many of a kernel's taps along axis i do not always overhang the padded input, as they may with ceil.
func (s Spec) Taps(i, in, kernel int) int {
	if s.Same() {
		return kernel
	}
	a := s.Axis(i)
	return min(kernel, (a.Before+in+a.After-1)/a.Dilation+1)
}

// Over returns the geometry, given the spatial dims of the input, kernel and output.
// It leaves out the taps that always overhang, so that a pool's time does not grow with them.
func (s Spec) Over(in, kernel, out []int) Geometry {
	g := make(Geometry, len(in))
	for i := range g {
		a := s.Axis(i)
		a.In, a.Kernel, a.Out = in[i], kernel[i], out[i]
		if a.In > 0 && a.Out > 0 {
			a.Kernel = s.Taps(i, a.In, a.Kernel)
		}
		if s.Same() {
			a.Before, a.After = s.share(max(a.Reach()-a.In, 0))
		}
		g[i] = a
	}
	return g
}

// Transposed returns the geometry of the convolution whose transpose takes in to
// out, so that In and Out change places. extra is the output padding, and sized
// says that the output's dims were stated.
func (s Spec) Transposed(in, kernel, out, extra []int, sized bool) Geometry {
	g := make(Geometry, len(in))
	for i := range g {
		a := s.Axis(i)
		a.In, a.Kernel, a.Out = out[i], kernel[i], in[i]
		if total := a.Reach() - a.In; sized || s.Same() {
			if len(extra) > 0 {
				total += extra[i]
			}
			a.Before, a.After = s.share(max(total, 0))
			if !s.Same() {
				a.Before, a.After = a.After, a.Before
			}
		}
		g[i] = a
	}
	return g
}

// share splits padding between the two ends of an axis.
func (s Spec) share(total int) (before, after int) {
	if s.AutoPad == SameLower {
		return total - total/2, total / 2
	}
	return total / 2, total - total/2
}
