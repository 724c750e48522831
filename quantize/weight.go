package quantize

import (
	"math"
	"sync"

	"github.com/tenon/tenon/tensor"
)

// weight is a float32 tensor, seen as a row of numbers for each output channel, and its encodings so far.
type weight struct {
	name           string
	source         *tensor.Tensor
	values         []float32
	axis           int // of the output channels: 0, or 1 in a matrix
	outputs, depth int
	peak           func() float32 // the largest size, or NaN

	// leastScales, unless it is nil, bounds each channel's scale in asStatic from below.
	leastScales []float32

	mutex   sync.Mutex
	encoded map[format]*encoding
}

// encoding is a weight in some format. Halves have only codes.
type encoding struct{ codes, scales *tensor.Tensor }

func newWeight(name string, t *tensor.Tensor, axis int) *weight {
	values, _ := tensor.Data[float32](t)
	outputs := t.Dims()[axis]
	return &weight{
		name: name, source: t, values: values, axis: axis, outputs: outputs, depth: len(values) / outputs,
		peak: sync.OnceValue(func() float32 { return peakOf(values) }), encoded: map[format]*encoding{},
	}
}

func (w *weight) finite() bool { return w.peak() <= math.MaxFloat32 }

// tileRows is how many output channels are handled together, so that a matrix's cache lines are used whole.
const tileRows = 16

// rows returns the numbers of some output channels, one channel after another, in spare if they must be copied.
func (w *weight) rows(spare []float32, first, count int) []float32 {
	if w.axis == 0 {
		return w.values[first*w.depth:][:count*w.depth]
	}
	transpose(spare, w.values[first:], w.depth, count, w.depth, w.outputs)
	return spare[:count*w.depth]
}

// transpose writes the rows of src as columns of dst. Each stride is the distance between two rows.
func transpose[T any](dst, src []T, rows, columns, dstStride, srcStride int) {
	if rows < columns { // the short side goes inside, so that each long stride is taken once
		for column := range columns {
			line := dst[column*dstStride:][:rows]
			for row := range line {
				line[row] = src[row*srcStride+column]
			}
		}
		return
	}
	for row := range rows {
		for column, x := range src[row*srcStride:][:columns] {
			dst[column*dstStride+row] = x
		}
	}
}

// encode returns the weight in a format. A product's codes are depth by outputs, as MatMulInteger wants them.
func (w *weight) encode(f format, k kind, o Options) *encoding {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.encoded[f] != nil {
		return w.encoded[f]
	}
	if f == asFloat16 || f == asBFloat16 {
		rounded, _ := tensor.Cast(w.source, f.dtype()) // floats always convert
		w.encoded[f] = &encoding{codes: rounded}
		return w.encoded[f]
	}
	g, block := gridOf(f, o), w.depth
	if f == asBlocks4 || f == asBlocks8 {
		block = o.BlockSize
	}
	blocks := (w.depth + block - 1) / block
	dims := w.source.Dims()
	if k == product {
		dims = []int{w.depth, w.outputs}
	}
	e := &encoding{codes: tensor.New(f.dtype(), dims...)}
	scales := make([]float32, blocks*w.outputs)
	spare, codes := make([]float32, tileRows*w.depth), make([]byte, tileRows*w.depth)
	for first := 0; first < w.outputs; first += tileRows {
		count := min(tileRows, w.outputs-first)
		rows := w.rows(spare, first, count)
		for row := range count {
			for b := range blocks {
				start, end := row*w.depth+b*block, row*w.depth+min((b+1)*block, w.depth)
				scale := g.scaleFor(rows[start:end])
				if f == asStatic && w.leastScales != nil {
					scale = max(scale, w.leastScales[first+row])
				}
				g.round(codes[start:end], rows[start:end], scale)
				scales[b*w.outputs+first+row] = scale
			}
		}
		if k == product {
			transpose(e.codes.Bytes()[first:], codes, count, w.depth, w.outputs, w.depth)
		} else {
			copy(e.codes.Bytes()[first*w.depth:], codes[:len(rows)])
		}
	}
	e.scales = tensor.Vector(scales...)
	w.encoded[f] = e
	return e
}

// meanErrors returns what rounding takes from each output's sum, if input i of it is always input(output, i).
func (w *weight) meanErrors(e *encoding, k kind, input func(output, i int) float64) []float32 {
	outputStep, depthStep := w.depth, 1
	if k == product {
		outputStep, depthStep = 1, w.outputs
	}
	scales, _ := tensor.Data[float32](e.scales)
	codes, spare, lost := e.codes.Bytes(), make([]float32, w.depth), make([]float32, w.outputs)
	for output, scale := range scales {
		var sum float64
		for i, x := range w.rows(spare, output, 1) {
			sum += float64(x-scale*float32(int8(codes[output*outputStep+i*depthStep]))) * input(output, i)
		}
		lost[output] = float32(sum)
	}
	return lost
}
