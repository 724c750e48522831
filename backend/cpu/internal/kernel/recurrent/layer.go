package recurrent

import (
	"cmp"
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

const (
	// projectedRows is how many rows of x are multiplied by w at once: enough that r
	// seldom has to leave the cache, and few enough to bound the scratch memory.
	projectedRows = 256
	// minTileRows rows of the batch are worth a thread that reads all the weights for them.
	minTileRows = 24
	// minSharedStep is the fewest multiply-adds in a step that repay meeting after it.
	minSharedStep = 100_000
	// streamRows is what fetching a weight from the cache costs, counted in rows that use it.
	streamRows = 3
)

// layer is a cell bound to dims.
type layer[T simd.Float] struct {
	cell
	steps, batch, features, hidden, directions int
	w, r                                       weights[T]

	chunk         int // steps that are projected at once
	rowBlocks     int // parts of the batch
	width, panels int // hidden units in a panel, and how many panels hold them all
	rowSums       int // how far apart the gates of two rows lie
	padded        int // the units in whole panels, which is how far apart gates lie
	inLockstep    bool
	loneRow       bool // the batch is one row, for simd.Gemv
	usualLSTM     bool // the cell is that of simd.LSTMCell
	body          backend.Body

	gateSums backend.Scratch[T]   // [directions chunk batch rowSums]
	states   backend.Scratch[T]   // [2 directions batch hidden], for even and odd steps
	memories backend.Scratch[T]   // [directions batch hidden]: c of an LSTM, or the reset states of a GRU
	rounded  backend.Scratch[T]   // x and then h, if they are quantised
	progress backend.Scratch[int] // the phase that lockstep has reached
	room     backend.WorkerScratch[float32]
}

func newLayer[T simd.Float](c cell, n *backend.Node, w, r []T, unit *gemm.Unit) *layer[T] {
	l := &layer[T]{cell: c, directions: c.Direction.Count()}
	l.steps, l.batch, l.features = n.In[inX].Around(1)
	l.w, l.r = bindWeights(n, inW, c.gates, w), bindWeights(n, inR, c.gates, r)
	l.hidden = l.r.hidden
	l.w.unit, l.r.unit = unit.For(l.steps*l.batch, l.features, l.hidden), unit.For(l.batch, l.hidden, l.hidden)
	l.room = cmp.Or(l.w.unit, l.r.unit).NewRoom(n, max(l.batch, projectedRows), max(l.features, l.hidden))
	l.width = gemm.PanelWidth[T](l.hidden)
	l.panels = (l.hidden + l.width - 1) / l.width
	l.padded = l.panels * l.width
	l.rowSums = l.gates * l.padded
	if c.linearBeforeReset {
		l.rowSums += l.padded
	}
	l.loneRow = l.batch == 1 && floats.IsSingle[T]() && simd.Current() != simd.Portable
	l.usualLSTM = floats.IsSingle[T]() && c.isUsualLSTM() && !n.In[inPeepholes].Present()
	l.divide(n.Threads())

	state := l.directions * l.batch * l.hidden
	l.gateSums = backend.NewScratch[T](n, l.directions*l.chunk*l.batch*l.rowSums)
	l.states = backend.NewScratch[T](n, 2*state)
	l.memories = backend.NewScratch[T](n, state)
	l.progress = backend.NewScratch[int](n, 1)
	if c.quantize {
		l.rounded = backend.NewScratch[T](n, n.In[inX].Len()+state)
	}
	return l
}

// divide shares out the work. Directions and rows of the batch are independent from the
// first step to the last. Only if they are too few do threads split the hidden units, and
// go in lockstep; each then keeps its own part of the weights in its cache.
func (l *layer[T]) divide(threads int) {
	l.rowBlocks, l.body = 1, l.runSequences
	if !l.quantize { // whose range spans the whole state
		l.rowBlocks = max(1, min(l.batch/minTileRows, (threads+l.directions-1)/l.directions))
		l.inLockstep = l.directions*l.rowBlocks < threads && l.panels > 1 && l.stepWork() >= minSharedStep
	}
	if l.inLockstep {
		l.body = l.runPhase
	}
	l.chunk = 1
	if l.rowBlocks == 1 { // otherwise a tile's rows of x are not evenly spaced
		l.chunk = max(1, min(l.steps, projectedRows/max(l.batch, 1)))
	}
}

// stepWork estimates the cost of one step in one direction, in multiply-adds.
func (l *layer[T]) stepWork() int {
	projection := max(l.batch, streamRows/max(l.steps, 1)) * l.features
	return l.gates * l.hidden * (projection + max(l.batch, streamRows)*l.hidden)
}

// phases returns how often in a step every hidden unit must be ready before any goes on.
func (l *layer[T]) phases() int {
	if l.gates == gruGates && !l.linearBeforeReset {
		return 2
	}
	return 1
}

func checkLengths(f *backend.Frame, steps int) error {
	for row, length := range backend.In[int32](f, inLengths) {
		if length < 0 || int(length) > steps {
			return fmt.Errorf("row %d of the batch has length %d, want 0 to %d", row, length, steps)
		}
	}
	return nil
}

func (l *layer[T]) run(f *backend.Frame) error {
	if err := checkLengths(f, l.steps); err != nil {
		return err
	}
	l.w.prepare(f)
	l.r.prepare(f)
	if l.loneRow && l.padded > l.hidden {
		clear(l.gateSums.Of(f)) // Gemv adds to the padding too, and stale bits could be subnormal
	}
	memories := l.memories.Of(f)
	copyOrClear(l.state(f, 0), backend.In[T](f, inH))
	if l.gates == lstmGates {
		copyOrClear(memories, backend.In[T](f, inC))
	}
	if l.quantize {
		roundToBytes(l.rounded.Of(f), backend.In[T](f, inX))
	}

	switch sequences := l.directions * l.rowBlocks; {
	case l.inLockstep:
		for phase := 0; phase < l.steps*l.phases() && !f.Cancelled(); phase++ {
			l.progress.Of(f)[0] = phase
			f.Parallel(sequences*l.panels, max(1, minSharedStep/4*l.panels*l.rowBlocks/l.stepWork()), l.body)
		}
	case l.steps*l.stepWork() >= minSharedStep:
		f.Parallel(sequences, 1, l.body)
	default:
		l.body(f, 0, 0, sequences)
	}

	lengths := backend.In[int32](f, inLengths)
	l.giveLast(backend.Out[T](f, outH), l.state(f, l.steps), lengths)
	l.giveLast(backend.Out[T](f, outC), memories, lengths)
	return nil
}

func copyOrClear[T simd.Float](dst, src []T) { clear(dst[copy(dst, src):]) }

// giveLast copies a state to an output, if that is wanted. A row with no steps has no last state, and gives zeros.
func (l *layer[T]) giveLast(out, state []T, lengths []int32) {
	if copy(out, state) == 0 {
		return
	}
	for row, length := range lengths {
		for direction := 0; length == 0 && direction < l.directions; direction++ {
			clear(out[(direction*l.batch+row)*l.hidden:][:l.hidden])
		}
	}
}

// state returns h as it is before a step.
func (l *layer[T]) state(f *backend.Frame, step int) []T {
	size := l.directions * l.batch * l.hidden
	return l.states.Of(f)[step%2*size:][:size]
}

// runSequences takes some directions and blocks of rows through all steps.
func (l *layer[T]) runSequences(f *backend.Frame, worker, lo, hi int) {
	var t tile[T]
	for sequence := lo; sequence < hi; sequence++ {
		t.place(l, f, worker, sequence, 0, l.panels)
		for phase := 0; phase < l.steps*l.phases() && !f.Cancelled(); phase++ {
			t.advance(phase)
		}
	}
}

// runPhase takes some panels through one phase.
func (l *layer[T]) runPhase(f *backend.Frame, worker, lo, hi int) {
	var t tile[T]
	for lo < hi {
		sequence, first := lo/l.panels, lo%l.panels
		count := min(hi-lo, l.panels-first)
		t.place(l, f, worker, sequence, first, first+count)
		t.advance(l.progress.Of(f)[0])
		lo += count
	}
}
