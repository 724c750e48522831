package quantized

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// byteWeights is the weight of an IntegerLayer, as int8 in the form that the micro-kernels take.
type byteWeights struct {
	kernel         *gemm.Kernel
	outputs        int
	taps, channels int // what one output reads
	depthwise      bool
	// An output's inputs lie in runs, which are read as depth bytes each.
	runs, depth int

	lanes, width int // of a vector and of the widest panel
	panels       []panel
	data         []uint8
	center       int32   // what the kernel subtracts from each input
	ones         []uint8 // a panel that sums a row, or nil if no zero needs that

	// These have an element for each column. Columns are outputs, with each panel filled up to whole vectors.
	sums, negatedZeros []int32
}

// panel is some outputs of one group.
type panel struct {
	output, outputs int
	column          int
	input           int // the first channel that it reads

	// Weights whose sums of products could pass 16 bits keep only part of their value in the data, and the rest here.
	extraPlaces []simd.QuadPlace
	extra       []uint8
	octets      int // see [simd.TileArgs.Octets]
}

// spread returns a list, unless it is nil, by column instead of by output.
func spread[T int32 | float32](n *backend.Node, w *byteWeights, byOutput []T) []T {
	if byOutput == nil {
		return nil
	}
	last := w.panels[len(w.panels)-1]
	byColumn := backend.NewWeights[T](n, last.column+ints.RoundUp(last.outputs, w.lanes))
	for _, p := range w.panels {
		copy(byColumn[p.column:], byOutput[p.output:][:p.outputs])
	}
	return byColumn
}

// weightSource is a weight as the model has it.
type weightSource struct {
	codes []uint8
	flip  uint8 // makes a code an int8
}

func packByteWeights(op IntegerLayer, n *backend.Node, choice gemm.Choice) *byteWeights {
	t := n.In[layerWeight].Const
	dims, groups, merged := t.Dims(), 1, 1
	w := &byteWeights{outputs: dims[1], channels: dims[0], taps: 1}
	source := weightSource{codes: t.Bytes()}
	if op.Conv != nil {
		groups, w.outputs, w.channels, w.taps = cmp.Or(op.Conv.Group, 1), dims[0], dims[1], t.Len()/dims[0]/dims[1]
		if groups == 1 && window.Spec(op.Conv.Window).Axis(len(dims)-3).Dilation == 1 {
			merged = dims[len(dims)-1] // neighbouring taps lie next to each other
		}
	}
	w.runs, w.depth = w.taps/merged, ints.RoundUp(merged*w.channels, 4)
	w.depthwise = groups > 1 && groups == w.outputs && w.channels == 1
	negated := make([]int32, w.outputs)
	if t.DType() == tensor.Uint8 {
		source.flip = 0x80
	}
	for i, zero := range op.WeightZero {
		negated[i] = int32(source.flip) - zero
	}
	if w.depthwise {
		w.kernel, w.lanes = choice.Depthwise(), simd.Current().Lanes()
	} else {
		w.kernel = choice.Bytes(w.hasLargePairs(source, op.Conv == nil))
		w.lanes = w.kernel.Lanes
	}
	w.cutPanels(groups)
	n.Reserve(cap(w.panels) * int(unsafe.Sizeof(panel{})))
	w.sums, w.negatedZeros = spread(n, w, make([]int32, w.outputs)), spread(n, w, negated)
	w.data = backend.NewWeights[uint8](n, len(w.sums)*w.runs*w.depth+w.kernel.Overrun())
	if w.depthwise {
		w.packDepthwise(source)
		return w
	}
	w.center = w.kernel.Center
	n.Parallel(len(w.panels), func(lo, hi int) {
		// Each of these inputs is 1 to the kernel, so their product with a panel sums its columns.
		ones, sums := slices.Repeat([]uint8{uint8(1 + w.center)}, w.runs*w.depth), make([]int32, w.kernel.MR*w.width)
		args := simd.TileArgs{
			A: &ones[0], RowOffsets: new(0), Rows: 1, TapOffsets: new(0), Taps: 1, Depth: len(ones), Sums: unsafe.Pointer(&sums[0]), SumsStride: 4 * w.width,
		}
		w.kernel.PackRows(&args, simd.Aligned[uint8](w.kernel.RowsLen(1, len(ones))), true)
		columns := simd.Aligned[uint8](w.width * w.runs * w.depth)
		for i := lo; i < hi; i++ {
			p := &w.panels[i]
			if op.Conv == nil {
				w.packMatrix(p, source)
			} else {
				w.packFilters(p, source, columns)
			}
			args.B, args.Cols, args.Initial = unsafe.Pointer(&w.dataOf(p)[0]), ints.RoundUp(p.outputs, w.lanes), unsafe.Pointer(&w.sums[p.column])
			w.kernel.Run(args)
			copy(w.sums[p.column:], sums[:args.Cols])
			if w.kernel.Saturates {
				w.avoidOverflow(p)
			}
		}
	})
	for _, p := range w.panels {
		n.Reserve(cap(p.extra) + cap(p.extraPlaces)*int(unsafe.Sizeof(simd.QuadPlace{})))
	}
	flip, isMatrix := source.flip, op.Conv == nil
	n.Unpacks(layerWeight, func(into []byte) { w.unpack(into, flip, isMatrix) })
	if slices.ContainsFunc(negated, func(zero int32) bool { return zero != 0 }) {
		w.ones = backend.NewWeights[uint8](n, w.runs*w.depth*w.lanes+w.kernel.Overrun())
		for i := range w.ones {
			if k := i/(4*w.lanes)*4 + i%4; k%w.depth < merged*w.channels {
				w.ones[i] = 1
			}
		}
	}
	return w
}

// cutPanels shares the outputs of each group evenly among as few panels as can hold them.
func (w *byteWeights) cutPanels(groups int) {
	widest := w.kernel.NR / w.lanes
	if w.depthwise {
		groups, widest = 1, 128/w.lanes
	}
	perGroup, column := w.outputs/groups, 0
	vectors := ints.CeilDiv(perGroup, w.lanes)
	w.width = ints.CeilDiv(vectors, ints.CeilDiv(vectors, widest)) * w.lanes
	for group := range groups {
		for first := 0; first < perGroup; first += w.width {
			p := panel{output: group*perGroup + first, outputs: min(w.width, perGroup-first), column: column, input: group * w.channels}
			if w.depthwise {
				p.input = first
			}
			w.panels, column = append(w.panels, p), column+ints.RoundUp(p.outputs, w.lanes)
		}
	}
}

func (w *byteWeights) dataOf(p *panel) []uint8 {
	return w.data[p.column*w.runs*w.depth:][:ints.RoundUp(p.outputs, w.lanes)*w.runs*w.depth]
}

// packDepthwise subtracts the zeros, since the micro-kernel takes wide weights.
func (w *byteWeights) packDepthwise(source weightSource) {
	for output := range w.outputs {
		for tap, code := range source.codes[output*w.taps:][:w.taps] {
			weight := int32(int8(code^source.flip)) + w.negatedZeros[output]
			binary.NativeEndian.PutUint32(w.data[4*((output/w.lanes*w.taps+tap)*w.lanes+output%w.lanes):], uint32(weight))
			w.sums[output] += weight
		}
	}
}

// packMatrix fills a panel from a K by N matrix.
func (w *byteWeights) packMatrix(p *panel, source weightSource) {
	data, stride := w.dataOf(p), 4*ints.RoundUp(p.outputs, w.lanes)
	flips, blank := uint32(source.flip)*0x01010101, slices.Repeat([]uint8{source.flip}, p.outputs)
	row := func(k int) []uint8 {
		if k >= w.channels {
			return blank
		}
		return source.codes[k*w.outputs+p.output:]
	}
	for k := 0; k < w.channels; k += 4 {
		a, b, c, d, quads := row(k)[:p.outputs], row(k + 1)[:p.outputs], row(k + 2)[:p.outputs], row(k + 3)[:p.outputs], data[k/4*stride:]
		for i := range a {
			binary.LittleEndian.PutUint32(quads[4*i:4*i+4], (uint32(a[i])|uint32(b[i])<<8|uint32(c[i])<<16|uint32(d[i])<<24)^flips)
		}
	}
}

// unpack undoes [byteWeights.packMatrix] or [byteWeights.packFilters], and [byteWeights.avoidOverflow], for all panels.
func (w *byteWeights) unpack(codes []uint8, flip uint8, isMatrix bool) {
	broadcast.Fill(codes, flip) // adding 128 to a byte flips its top bit
	merged := w.taps / w.runs
	channelStride, outputStride := w.taps, w.channels*w.taps
	if isMatrix {
		channelStride, outputStride = w.outputs, 1
	}
	for _, p := range w.panels {
		stride := 4 * ints.RoundUp(p.outputs, w.lanes)
		add := func(run, first int, quads []uint8) {
			for k := first; k < min(first+4, merged*w.channels); k++ {
				channel, tap := k%w.channels, run*merged+k/w.channels
				for i := range p.outputs {
					codes[(p.output+i)*outputStride+channel*channelStride+tap] += quads[4*i+k-first]
				}
			}
		}
		for k := 0; k < w.runs*w.depth; k += 4 {
			add(k/w.depth, k%w.depth, w.dataOf(&p)[k/4*stride:])
		}
		for i, place := range p.extraPlaces {
			add(place.Tap, place.Offset, p.extra[i*stride:])
		}
	}
}

// packFilters fills a panel from a convolution's weight, by way of columns, whose padding stays 0.
func (w *byteWeights) packFilters(p *panel, source weightSource, columns []uint8) {
	length, taps, merged := w.runs*w.depth, w.taps, w.taps/w.runs
	for i := range p.outputs {
		filter := source.codes[(p.output+i)*w.channels*taps:]
		for tap := range taps {
			gather(columns[i*length+tap/merged*w.depth+tap%merged*w.channels:][:w.channels], filter[tap:], taps, source.flip)
		}
	}
	simd.Transpose(simd.View[float32](w.dataOf(p)), ints.RoundUp(p.outputs, w.lanes), simd.View[float32](columns), length/4, p.outputs, length/4)
}

func gather(dst, src []uint8, stride int, flip uint8) {
	if stride == 1 && flip == 0 {
		copy(dst, src)
		return
	}
	for i := range dst {
		dst[i] = src[i*stride] ^ flip
	}
}
