package quantized

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/layout"
	"github.com/tenon/tenon/backend/cpu/internal/memo"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/rewrite/qdq"
	"github.com/tenon/tenon/tensor"
)

// IntegerLayer is a MatMulInteger, or a channels-last ConvInteger, with constant
// weights. Each list has an element for each output channel. To says how far it goes:
//
//   - int32: the sums plus Offset;
//   - float32: those times Scale and the input's scale, plus Bias and the
//     residual, through the Activation or a PRelu by Slope;
//   - uint8: those, without a residual, in Coding; and then their Sum with the residual.
//
// The input has one zero and one scale, or in a matrix product perhaps [rows, 1] of them.
type IntegerLayer struct {
	Conv *quant.ConvInteger // nil for a matrix product
	To   tensor.DType

	WeightZero, Offset []int32
	Scale, Bias, Slope []float32
	Activation         operator.Activation // at most a clamp if To is uint8
	Coding             qdq.Coding
	Sum                simd.ByteSum
}

// The inputs of IntegerLayer.
const (
	layerInput = iota
	layerWeight
	layerZero
	layerScale
	layerResidual
	layerInputs
)

// Signature implements [operator.Operator].
func (IntegerLayer) Signature() operator.Signature {
	return "x:uint8 w:W zero:uint8? scale:float32? residual:Y? -> y:Y; fixed W Y"
}

// Infer implements [operator.Operator].
func (op IntegerLayer) Infer(in []operator.Info) (out []operator.Info, err error) {
	if op.Conv == nil {
		out, err = operator.Infer(quant.MatMulInteger{}, in[:layerZero])
	} else {
		out, err = layout.Infer(*op.Conv, in[0], in[1])
	}
	if err != nil {
		return nil, err
	}
	y := out[0].As(op.To)
	for _, v := range in[layerZero:layerResidual] {
		if v.Len() > 1 && (op.Conv != nil || y.Rank() < 2 || !v.Shape.Same(tensor.Shape{y.Shape[y.Rank()-2], tensor.Fixed(1)})) {
			return nil, fmt.Errorf("the input's zero or scale is %v, want one, or one for each row of %v", v, y)
		}
	}
	return []operator.Info{y}, checkSameSize(in[layerResidual], y)
}

// InputAxes implements [operator.Separable].
func (op IntegerLayer) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	coding := out.Broadcast(in[layerZero], in[layerScale])
	if op.Conv != nil || coding == nil || out.Except(-1, in[layerInput], in[layerResidual]) == nil {
		return nil
	}
	return []int{layerInput: out.Axis, layerWeight: operator.Whole, layerZero: coding[0], layerScale: coding[1], layerResidual: out.Axis}
}

func checkSameSize(term, y operator.Info) error {
	if term.Present() && operator.Differ(term.Shape.Size(), y.Shape.Size()) {
		return fmt.Errorf("a term is %v, want %v", term, y)
	}
	return nil
}

// Operations implements [operator.Coster].
func (op IntegerLayer) Operations(in, out []operator.Info) float64 {
	return 2 * float64(out[0].Len()) * float64(in[layerWeight].Len()/len(op.Scale))
}

type integerLayer struct {
	backend.Sig[IntegerLayer, func(uint8) backend.Any]
	choice  gemm.Choice
	weights *byteWeights
	// These are spread over the columns of the weights.
	offset             []int32
	scale, bias, slope []float32
	finish             simd.ScaleArgs
	activation         simd.Activation
}

func (k integerLayer) Name() string {
	if k.weights == nil {
		return "integerLayer"
	}
	return k.weights.kernel.Label("integerLayer")
}

func (k integerLayer) Load(op IntegerLayer, n *backend.Node) (backend.Binder[IntegerLayer], error) {
	if n.In[layerWeight].Const == nil {
		return nil, backend.Decline("the weight is not constant")
	}
	w := packByteWeights(op, n, k.choice)
	n.Release(layerWeight)
	n.Reserve(4 * (len(op.WeightZero) + len(op.Offset) + len(op.Scale) + len(op.Bias) + len(op.Slope))) // the step keeps op
	k.weights, k.offset = w, spread(n, w, op.Offset)
	k.scale, k.bias, k.slope = spread(n, w, op.Scale), spread(n, w, op.Bias), spread(n, w, op.Slope)
	k.finish = simd.ScaleArgs{Lo: float32(math.Inf(-1)), Hi: float32(math.Inf(1)), Zero: op.Coding.Zero, Sum: op.Sum}
	if op.Activation.Kind == operator.ActClamp {
		k.finish.Lo, k.finish.Hi = op.Activation.Alpha, op.Activation.Beta
	} else {
		k.activation = simd.Activation(op.Activation)
	}
	if op.To == tensor.Uint8 {
		k.finish.Lo, k.finish.Hi = codeBounds(op.Activation, op.Coding)
		k.finish.Sum.Shift += op.Sum.A * float32(op.Coding.Zero)
		for i := range k.scale {
			k.scale[i] /= op.Coding.Scale
			k.bias[i] /= op.Coding.Scale
		}
	}
	return k, nil
}

// codeBounds returns the range of code minus zero that is left after an activation that is at most a clamp.
func codeBounds(clamp operator.Activation, c qdq.Coding) (lo, hi float32) {
	lo, hi = float32(-c.Zero), float32(math.MaxUint8-c.Zero)
	if clamp.Kind != operator.ActClamp {
		return lo, hi
	}
	return min(max(clamp.Alpha/c.Scale, lo), hi), min(max(clamp.Beta/c.Scale, lo), hi)
}

// boundLayer is an IntegerLayer for one shape. A task is a block of rows by a run of panels.
type boundLayer struct {
	integerLayer
	to      tensor.DType
	windows *windows

	blockRows, blocks int
	runPanels, runs   int
	// stripWidth columns of sums are scaled together, so that the result is written in whole cache lines.
	stripWidth int
	// byPanel puts the tasks of a panel next to each other, so that threads share out the weights rather than the rows.
	byPanel bool

	initial        backend.Scratch[int32]
	runScale       backend.Scratch[float32]
	starts         backend.WorkerScratch[int]
	sums, rowTerms backend.WorkerScratch[int32]
	// packed holds a block's rows, if the kernel does not read them where they lie, and held says which.
	packed backend.WorkerScratch[uint8]
	held   memo.Memo

	rowCodings *rowCodings // nil if all rows have one zero and one scale
}

func (k integerLayer) Bind(op IntegerLayer, n *backend.Node) (backend.Step, error) {
	const (
		sumsBytes   = 16 << 10  // of a block, which wait in L1 to be scaled
		packedBytes = 192 << 10 // of a block's rows, which stay in L2
		callWork    = 24 << 20  // multiplications in one call of assembly
		deep        = 384       // bytes in a row, from which reusing the weights matters more than where the sums wait
		taskWork    = 1 << 19
	)
	w := k.weights
	windows, err := newWindows(op, w, n)
	if err != nil {
		return nil, err
	}
	l := &boundLayer{integerLayer: k, to: op.To, windows: windows}
	rows, rowWork := l.windows.rows, w.width*w.runs*w.depth
	stripPanels := max(simd.CacheLine/w.width, 1)
	l.stripWidth = stripPanels * w.width
	tallest, tile, packs := sumsBytes/(4*l.stripWidth), w.kernel.MR, w.kernel.Packed > 0 && !w.depthwise
	if w.runs*w.depth >= deep {
		tallest *= stripPanels
	}
	tallest = min(tallest, callWork/rowWork)
	if packs {
		tallest = min(tallest, packedBytes/(w.kernel.Packed*w.runs*w.depth))
	}
	l.blockRows = min(ints.RoundUp(ints.CeilDiv(rows, ints.CeilDiv(rows, max(tallest, tile))), tile), rows)
	l.blocks = ints.CeilDiv(rows, l.blockRows)
	l.runPanels = max(taskWork/(max(l.blockRows, 8)*rowWork), 1)
	if w.ones != nil {
		l.runPanels = max(l.runPanels, 4) // each task sums its rows anew
	}
	l.runs = ints.CeilDiv(len(w.panels), l.runPanels)
	l.runPanels = ints.CeilDiv(len(w.panels), l.runs)
	if l.blocks*ints.CeilDiv(len(w.panels), stripPanels) >= 4*(n.Threads()-1) {
		l.runPanels = ints.RoundUp(l.runPanels, stripPanels)
		l.runs = ints.CeilDiv(len(w.panels), l.runPanels)
	}
	l.byPanel = w.outputs > rows && !packs

	l.initial, l.runScale = backend.NewScratch[int32](n, len(k.scale)), backend.NewScratch[float32](n, len(k.scale))
	tileRows := ints.RoundUp(l.blockRows, tile)
	l.starts, l.sums = backend.NewWorkerScratch[int](n, l.blockRows), backend.NewWorkerScratch[int32](n, tileRows*l.stripWidth)
	if w.ones != nil {
		l.rowTerms = backend.NewWorkerScratch[int32](n, (tileRows+1)*w.lanes)
	}
	if packs {
		l.packed = backend.NewWorkerScratch[uint8](n, w.kernel.RowsLen(l.blockRows, w.runs*w.depth))
	}
	l.held, l.rowCodings = memo.New(n), newRowCodings(n, rows, l.stripWidth)
	n.InPlace(0, layerResidual)
	tasks := backend.Body(l.runTasks)
	return l.held.Before(func(f *backend.Frame) error {
		l.prepareColumns(f)
		l.windows.stage(f)
		f.Parallel(l.blocks*l.runs, 1, tasks)
		return nil
	}), nil
}

func inputZero(f *backend.Frame) uint8 { return valueOr(backend.In[uint8](f, layerZero), 0, 0) }

// prepareColumns brings in the input's zero and scale, which may change with each run.
func (l *boundLayer) prepareColumns(f *backend.Frame) {
	if l.rowCodings != nil {
		l.rowCodings.prepare(f, l.weights.center)
		copy(l.initial.Of(f), l.offset)
		return
	}
	shift, initial := l.weights.center-int32(inputZero(f)), l.initial.Of(f)
	for i, sum := range l.weights.sums {
		initial[i] = l.offset[i] + shift*sum
	}
	simd.MulScalar(l.runScale.Of(f), l.scale, valueOr(backend.In[float32](f, layerScale), 0, 1))
}

func (l *boundLayer) runTasks(f *backend.Frame, worker, lo, hi int) {
	for task := lo; task < hi; task++ {
		block, run := task/l.runs, task%l.runs
		if l.byPanel {
			block, run = task%l.blocks, task/l.blocks
		}
		l.runTask(f, worker, block, run*l.runPanels)
	}
}

func (l *boundLayer) runTask(f *backend.Frame, worker, block, firstPanel int) {
	w, firstRow := l.weights, block*l.blockRows
	starts := l.starts.Of(f, worker)[:min(l.blockRows, l.windows.rows-firstRow)]
	l.windows.starts(starts, firstRow)
	x, sums, initial := l.windows.data(f), l.sums.Of(f, worker), l.initial.Of(f)
	windows := simd.TileArgs{
		RowOffsets: &starts[0], Rows: len(starts), TapOffsets: &l.windows.taps[0], Taps: len(l.windows.taps), Depth: w.depth,
		SumsStride: 4 * l.stripWidth,
	}
	var args simd.TileArgs
	var terms []int32
	panels := w.panels[firstPanel:min(firstPanel+l.runPanels, len(w.panels))]
	strip := panel{output: panels[0].output, column: panels[0].column}
	for i := range panels {
		p := &panels[i]
		if p.column != strip.column+strip.outputs || strip.outputs+w.width > l.stripWidth {
			l.storeStrip(f, worker, &strip, firstRow, len(starts))
			strip = panel{output: p.output, column: p.column}
		}
		if a := &x[p.input]; a != windows.A {
			windows.A = a
			args = windows
			if key := block*l.windows.channels + p.input; !w.depthwise {
				w.kernel.PackRows(&args, l.packed.Of(f, worker), l.held.Swap(f, worker, key) != key)
			}
			if w.ones != nil {
				terms = l.sumRows(f, args, l.rowTerms.Of(f, worker), firstRow)
			}
		}
		args.B, args.Cols, args.Initial = unsafe.Pointer(&w.dataOf(p)[0]), ints.RoundUp(p.outputs, w.lanes), unsafe.Pointer(&initial[p.column])
		args.Sums = unsafe.Pointer(&sums[strip.outputs])
		if w.depthwise {
			w.kernel.Depthwise(args)
		} else {
			args.Extras, args.ExtraPlaces, args.ExtraB = len(p.extraPlaces), unsafe.SliceData(p.extraPlaces), unsafe.SliceData(p.extra)
			args.Octets = p.octets
			l.aimPrefetch(&args, block)
			w.kernel.Run(args)
		}
		if terms != nil {
			simd.AddRowTerms(sums[strip.outputs:], terms, w.negatedZeros[p.column:][:args.Cols], args.Rows, l.stripWidth, w.lanes)
		}
		if l.rowCodings != nil {
			simd.AddRowTerms(sums[strip.outputs:], l.rowCodings.shifts.Of(f)[firstRow:], w.sums[p.column:][:args.Cols], args.Rows, l.stripWidth, 1)
		}
		strip.outputs += p.outputs
	}
	l.storeStrip(f, worker, &strip, firstRow, len(starts))
}

// sumRows returns, a vector apart in room, the sum of each row's inputs less their zero, which is their product with ones.
func (l *boundLayer) sumRows(f *backend.Frame, args simd.TileArgs, room []int32, firstRow int) []int32 {
	w, zero := l.weights, inputZero(f)
	initial, terms := room[:w.lanes], room[w.lanes:]
	broadcast.Fill(initial, int32(w.taps*w.channels)*(w.center-int32(zero)))
	args.B, args.Cols, args.Initial = unsafe.Pointer(&w.ones[0]), w.lanes, unsafe.Pointer(&initial[0])
	args.Sums, args.SumsStride, args.Ahead = unsafe.Pointer(&terms[0]), 4*w.lanes, uintptr(args.B)
	w.kernel.Run(args)
	if l.rowCodings != nil {
		shifts := l.rowCodings.shifts.Of(f) // the first row's is in every sum already
		for r := range args.Rows {
			terms[r*w.lanes] += int32(w.channels) * (shifts[firstRow+r] - shifts[0])
		}
	}
	return terms
}

// aimPrefetch spreads the fetching of the next panel over the work on this one.
func (l *boundLayer) aimPrefetch(args *simd.TileArgs, block int) {
	w := l.weights
	size, tiles := args.Cols*w.runs*w.depth, ints.CeilDiv(args.Rows, w.kernel.MR)
	args.Ahead = uintptr(args.B) + uintptr(size)
	if l.byPanel && l.runPanels == 1 {
		args.Ahead += uintptr(size * block / l.blocks)
		tiles *= l.blocks
	}
	args.AheadStep = min(ints.CeilDiv(w.kernel.KR*args.Cols, tiles), w.kernel.KR/4*simd.CacheLine)
}

// storeStrip makes the result of the sums of some neighbouring panels.
func (l *boundLayer) storeStrip(f *backend.Frame, worker int, p *panel, firstRow, rows int) {
	sums := l.sums.Of(f, worker)
	if l.rowCodings == nil {
		l.store(f, p, sums, l.runScale.Of(f)[p.column:], firstRow, rows)
		return
	}
	scale := l.rowCodings.scale.Of(f, worker)[:p.outputs]
	for r := range rows {
		simd.MulScalar(scale, l.scale[p.column:][:p.outputs], ofRow(backend.In[float32](f, layerScale), firstRow+r, 1))
		l.store(f, p, sums[r*l.stripWidth:], scale, firstRow+r, 1)
	}
}

func (l *boundLayer) store(f *backend.Frame, p *panel, sums []int32, scale []float32, firstRow, rows int) {
	w, size := l.weights, l.to.Size()
	at := firstRow*w.outputs + p.output
	if l.to == tensor.Int32 {
		y := backend.Out[int32](f, 0)[at:]
		for r := range rows {
			copy(y[r*w.outputs:][:p.outputs], sums[r*l.stripWidth:])
		}
		return
	}
	args := l.finish
	args.Rows, args.Cols, args.Sums, args.SumsStride = rows, p.outputs, &sums[0], 4*l.stripWidth
	args.Scale, args.Bias = &scale[0], &l.bias[p.column]
	args.Out, args.OutStride = unsafe.Pointer(&backend.Out[uint8](f, 0)[at*size]), w.outputs*size
	if residual := backend.In[uint8](f, layerResidual); residual != nil {
		args.Residual = unsafe.Pointer(&residual[at*size])
	}
	if l.to == tensor.Uint8 {
		simd.Requantize(&args)
		return
	}
	if l.slope != nil {
		args.Slope = &l.slope[p.column]
	}
	simd.ScaleSums(&args)
	l.activation.ApplyRows(backend.Out[float32](f, 0)[at:], rows, p.outputs, w.outputs)
}
