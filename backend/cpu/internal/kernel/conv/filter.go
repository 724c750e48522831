package conv

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// epilogue returns the quickest form of an activation.
func epilogue(a operator.Activation) simd.Activation {
	if a.Kind == operator.ActSwish {
		return simd.Activation{Kind: simd.ActBinarySiLU, Alpha: a.Alpha * -math.Log2E}
	}
	return simd.Activation(a)
}

// weights is a convolution's constants as the model has them.
type weights struct {
	data, bias      []float32 // the bias is a copy, padded to whole vectors
	kernel          []int
	outputs, inputs int // the inputs are those of one group
	taps            int
}

// takeWeights reads and releases the weight at an input and the bias that follows it.
func takeWeights(n *backend.Node, at int) (weights, error) {
	if n.In[at].Const == nil || n.In[at+1].Present() && n.In[at+1].Const == nil {
		return weights{}, errors.New("the weight or the bias is not a constant")
	}
	dims := n.In[at].Dims()
	w := weights{kernel: dims[2:], outputs: dims[0], inputs: dims[1], taps: n.In[at].Len() / (dims[0] * dims[1])}
	w.bias = backend.NewWeights[float32](n, ints.RoundUp(w.outputs, simd.Current().Lanes()))
	if bias := n.In[at+1].Const; bias != nil {
		values, err := tensor.Data[float32](bias)
		if err != nil {
			return w, err
		}
		copy(w.bias, values)
		simd.FlushSubnormals(w.bias)
		n.Release(at + 1)
	}
	n.Release(at)
	var err error
	w.data, err = tensor.Data[float32](n.In[at].Const)
	return w, err
}

// eachChunk passes outputs first to first+count of the weight, a few inputs at a
// time, as an array [input, tap, width] that fits the nearest cache.
func (w *weights) eachChunk(first, count, width int, use func(input, inputs int, chunk []float32)) {
	step := min(max(4096/(w.taps*width), 1), w.inputs)
	if w.taps <= 16 {
		step = min(ints.RoundUp(step, 16), w.inputs) // whole vectors of the source
	}
	chunk, depth := make([]float32, step*w.taps*width), w.inputs*w.taps
	for input := 0; input < w.inputs; input += step {
		inputs := min(step, w.inputs-input)
		simd.Transpose(chunk, width, w.data[first*depth+input*w.taps:], depth, count, inputs*w.taps)
		simd.FlushSubnormals(chunk)
		use(input, inputs, chunk)
	}
}

// filter is a convolution's weight as a matrix for each group, with a row for each input of each tap.
type filter struct {
	spec            window.Spec
	kernel          []int
	inputs, outputs int // of all groups
	groups          []gemm.Packed[float32]
	bias            []float32
	activation      simd.Activation

	fewPixels bool // in a binding's copy: the result is never cut into bands
}

func loadFilter(op operator.Conv, n *backend.Node, at int, unit *gemm.Unit) (*filter, error) {
	w, err := takeWeights(n, at)
	if err != nil {
		return nil, err
	}
	groups := cmp.Or(op.Group, 1)
	f := &filter{
		spec: window.Spec(op.Window), kernel: w.kernel, inputs: w.inputs * groups, outputs: w.outputs,
		bias: w.bias, activation: epilogue(op.Activation),
	}
	depth, outputs := w.inputs*w.taps, w.outputs/groups
	format, home := w.narrowFormat(groups), n
	rounds := format == 0 && unit.Rounds()
	if rounds {
		format = simd.BFloat16
	}
	if format != 0 {
		home = new(backend.Node) // the wide form is garbage once it is narrowed
	}
	f.groups = packedMatrices(home, groups, depth, outputs)
	panels, width := f.groups[0].Panels(), f.groups[0].Width()
	shareLoad(n, groups*panels, len(w.data), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			b, panel, first := f.groups[i/panels], i%panels, i/panels*outputs
			rows := b.Data()[panel*depth*width:][:depth*width]
			if w.taps == 1 {
				b.PackPanels(w.data[first*depth:], 1, depth, panel, panel+1)
				simd.FlushSubnormals(rows)
				continue
			}
			w.eachChunk(first+panel*width, min(width, outputs-panel*width), width, func(input, inputs int, chunk []float32) {
				for k := range inputs * w.taps {
					copy(rows[(k%w.taps*w.inputs+input+k/w.taps)*width:][:width], chunk[k*width:])
				}
			})
		}
	})
	for i, b := range f.groups {
		if format != 0 {
			b = narrowed(n, b, format)
		}
		f.groups[i] = b.WithPairs().ConstantOn(unit)
		n.Reserve(f.groups[i].ExtraBytes())
	}
	if !rounds {
		n.Unpacks(at, unpacker(f.groups, w.taps, format))
	}
	return f, nil
}

// unitFor returns the filter's unit, if the node's result has enough pixels for it.
func (f *filter) unitFor(n *backend.Node) *gemm.Unit {
	return f.groups[0].UnitFor(n.Out[0].Len() / f.outputs)
}

// interleavedRoom reserves the room for products of up to so many pixels, if the weights need any.
func (f *filter) interleavedRoom(n *backend.Node, pixels int) (none backend.WorkerScratch[float32]) {
	if b := &f.groups[0]; b.Interleaved() {
		return b.Unit().NewRoom(n, pixels, b.K)
	}
	return none
}

// unpacker returns what writes a weight as the model has it, from the matrix of each group, which may be narrow.
func unpacker(groups []gemm.Packed[float32], taps int, format simd.Half) func(into []byte) {
	return func(into []byte) {
		depth, outputs := groups[0].K, groups[0].N
		wide, halves := make([]float32, outputs*depth), make([]uint16, outputs*depth)
		for _, b := range groups {
			if format == 0 {
				b.Unpack(tensor.Of(wide, len(wide)).Bytes(), 1, depth)
			} else {
				b.Unpack(tensor.Of(halves, len(halves)).Bytes(), 1, depth)
				format.Widen(wide, halves)
			}
			for column := range slices.Chunk(wide, depth) {
				for k, weight := range column {
					tap, input := k/(depth/taps), k%(depth/taps)
					binary.NativeEndian.PutUint32(into[4*(input*taps+tap):], math.Float32bits(weight))
				}
				into = into[4*depth:]
			}
		}
	}
}

// packedMatrices allocates matrices that follow each other in memory, so that each one's prefetching reaches the next.
func packedMatrices(node *backend.Node, count, k, n int) []gemm.Packed[float32] {
	size := gemm.PackedLen[float32](k, n)
	memory, matrices := backend.NewWeights[float32](node, count*size), make([]gemm.Packed[float32], count)
	for i := range matrices {
		matrices[i] = gemm.PackedIn(memory[i*size:], k, n)
	}
	return matrices
}

// shareLoad runs body on count items, on several threads if they hold many elements.
func shareLoad(n *backend.Node, count, elements int, body func(lo, hi int)) {
	if elements < 1<<15 {
		body(0, count)
		return
	}
	n.Parallel(count, body)
}

// isPointwise reports whether each output pixel is made from the input pixel at the same place alone.
func isPointwise(op operator.Conv, kernel []int) bool {
	notOne := func(n int) bool { return n != 1 }
	return op.Group <= 1 && !slices.ContainsFunc(kernel, notOne) && !slices.ContainsFunc(op.Strides, notOne) &&
		!slices.ContainsFunc(op.Pads, func(n int) bool { return n != 0 })
}

// product returns what computes whole pixels of y from their windows, if there is one group.
func (f *filter) product(y []float32, a gemm.Rows[float32], residual []float32, pixels int) gemm.Product[float32] {
	return gemm.Product[float32]{
		M: pixels, AllRows: gemm.ManyRows, Part: !f.fewPixels, A: a, B: f.groups[0], C: y, CStride: f.outputs,
		Bias: f.bias, Residual: residual, ResidualStride: f.outputs, Activation: f.activation,
	}
}

// target is where some pixels' channels lo to hi go. They start at a panel, and are whole groups if there are several.
type target struct {
	y, residual []float32 // from the first pixel and channel lo on
	ahead       []float32 // what will be read next
	room        []float32 // for the filter's unit, if that is to be used
	sameRows    bool      // see [gemm.Product.SameRows]
	stride      int
	lo, hi      int
}

// multiply computes so many pixels from their windows.
func (f *filter) multiply(a gemm.Rows[float32], pixels int, to target) {
	p := gemm.Product[float32]{
		M: pixels, AllRows: gemm.ManyRows, Part: !f.fewPixels, A: a, CStride: to.stride, ResidualStride: to.stride, Activation: f.activation,
		Ahead: to.ahead, Room: to.room, SameRows: to.sameRows,
	}
	outputs, inputs := f.groups[0].N, f.inputs/len(f.groups)
	for first := to.lo; first < to.hi; first += p.B.N {
		group := first / outputs
		b := &f.groups[group]
		p.A.Data, p.B = a.Data[min(group*inputs, len(a.Data)):], b.Sub(0, b.K, first-group*outputs, min(to.hi-group*outputs, outputs))
		p.C, p.Bias, p.Residual = to.y[first-to.lo:], f.bias[first:], gemm.From(to.residual, first-to.lo)
		p.Run()
	}
}
