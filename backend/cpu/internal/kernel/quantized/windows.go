package quantized

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/operator/window"
)

// windows says where the inputs of each row of an IntegerLayer lie. The rows of
// a matrix are taken for the pixels of an image.
type windows struct {
	axes     window.Geometry
	channels int
	rows     int
	sizes    []int // of each axis, with its padding
	strides  []int // in bytes, of an image and then of each axis
	taps     []int // where each run starts in a window

	// The input is copied if it needs padding, or if reading whole quads or vectors could pass its end.
	staged    backend.Scratch[uint8]
	lines     int // along the last axis
	copyLines backend.Body
}

func newWindows(op IntegerLayer, weights *byteWeights, n *backend.Node) (*windows, error) {
	in, out := n.In[layerInput].Dims(), n.Out[0].Dims()
	last := len(in) - 1
	w := &windows{channels: in[last], rows: n.Out[0].Len() / weights.outputs}
	images := 1
	w.axes = window.Geometry{unwindowed(w.rows)}
	if op.Conv != nil {
		images, w.axes = in[0], window.Spec(op.Conv.Window).Over(in[1:last], n.In[layerWeight].Dims()[2:], out[1:last])
	}
	if err := checkPadding(w.axes, images*w.channels); err != nil {
		return nil, err
	}
	w.sizes, w.strides = make([]int, len(w.axes)), make([]int, len(w.axes)+1)
	w.strides[len(w.axes)] = w.channels
	for i, a := range slices.Backward(w.axes) {
		w.sizes[i] = max(a.Before+a.In, a.Reach())
		w.strides[i] = w.strides[i+1] * w.sizes[i]
	}

	w.taps = make([]int, weights.runs)
	for run := range w.taps {
		tap := run * weights.taps / weights.runs
		for i, a := range slices.Backward(w.axes) {
			w.taps[run] += tap % a.Kernel * a.Dilation * w.strides[i+1]
			tap /= a.Kernel
		}
	}

	overruns := weights.runs*weights.depth != weights.taps*weights.channels
	if weights.depthwise {
		overruns = w.channels%weights.lanes != 0
	}
	if overruns || slices.ContainsFunc(w.axes, window.Axis.Padded) {
		w.staged = backend.NewScratch[uint8](n, images*w.strides[0]+weights.lanes)
		w.lines, w.copyLines = images*w.strides[0]/w.lineBytes(), w.copyPadded
	}
	return w, nil
}

// checkPadding refuses padding that is too large to write out, given the bytes for each pixel.
func checkPadding(axes window.Geometry, pixelBytes int) error {
	const most = 1 << 30
	padded, plain := float64(pixelBytes), float64(pixelBytes)
	for _, a := range axes {
		padded, plain = padded*float64(max(a.Before+a.In, a.Reach())), plain*float64(a.In)
	}
	if padded-plain > most {
		return fmt.Errorf("the padding takes %.3g bytes, want at most %d", padded-plain, most)
	}
	return nil
}

// unwindowed returns an axis along which a window does nothing.
func unwindowed(size int) window.Axis {
	a := window.Unit()
	a.In, a.Out = size, size
	return a
}

func (w *windows) lineBytes() int { return w.strides[len(w.axes)-1] }

// stage copies the input, if that is needed.
func (w *windows) stage(f *backend.Frame) {
	if w.copyLines != nil {
		f.Parallel(w.lines, backend.Grain(20+float64(w.lineBytes())/16), w.copyLines)
	}
}

// data returns the bytes that offsets count in, once they are staged.
func (w *windows) data(f *backend.Frame) []uint8 {
	if w.copyLines != nil {
		return w.staged.Of(f)
	}
	return backend.In[uint8](f, layerInput)
}

func (w *windows) copyPadded(f *backend.Frame, _, lo, hi int) {
	x, staged, zero := backend.In[uint8](f, layerInput), w.staged.Of(f), inputZero(f)
	last := w.axes[len(w.axes)-1]
	before, length := last.Before*w.channels, last.In*w.channels
	for i := lo; i < hi; i++ {
		line := staged[i*w.lineBytes():][:w.lineBytes()]
		source, inside := w.sourceLine(i)
		if !inside {
			broadcast.Fill(line, zero)
			continue
		}
		broadcast.Fill(line[:before], zero)
		copy(line[before:], x[source*length:][:length])
		broadcast.Fill(line[before+length:], zero)
	}
}

// sourceLine returns the input's line that a padded line holds, unless it is all padding.
func (w *windows) sourceLine(line int) (source int, inside bool) {
	step := 1
	for i := len(w.axes) - 2; i >= 0; i-- {
		a := &w.axes[i]
		along := line%w.sizes[i] - a.Before
		if along < 0 || along >= a.In {
			return 0, false
		}
		source, step, line = source+along*step, step*a.In, line/w.sizes[i]
	}
	return source + line*step, true
}

// starts sets offsets to where the windows of rows begin, from the given row on.
func (w *windows) starts(offsets []int, row int) {
	last := &w.axes[len(w.axes)-1]
	step := last.Stride * w.channels
	for len(offsets) > 0 {
		offset, rest := 0, row
		for i := len(w.axes) - 1; i >= 0; i-- {
			a := &w.axes[i]
			offset, rest = offset+rest%a.Out*a.Stride*w.strides[i+1], rest/a.Out
		}
		offset += rest * w.strides[0]
		count := min(last.Out-row%last.Out, len(offsets))
		for i := range offsets[:count] {
			offsets[i] = offset + i*step
		}
		offsets, row = offsets[count:], row+count
	}
}
