package recurrent

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// tile is one thread's share of a run: some rows and hidden units of one direction.
type tile[T simd.Float] struct {
	*layer[T]
	f                 *backend.Frame
	pacer             pace.Pacer
	worker, direction int
	rowLo, rowHi      int
	panelLo, panelHi  int
	unitLo, unitHi    int
	activations       []operator.GateFunction

	// These are the direction's, and have all its rows and units.
	bias, memory []T
	sums, h      []T // the gates of the current step, and the state before it
	next         []T
}

func (t *tile[T]) place(l *layer[T], f *backend.Frame, worker, sequence, panelLo, panelHi int) {
	direction, block := sequence/l.rowBlocks, sequence%l.rowBlocks
	*t = tile[T]{
		layer: l, f: f, worker: worker, pacer: pace.Of(f), direction: direction, activations: l.functions(direction),
		rowLo: block * l.batch / l.rowBlocks, rowHi: (block + 1) * l.batch / l.rowBlocks,
		panelLo: panelLo, panelHi: panelHi, unitLo: panelLo * l.width, unitHi: min(panelHi*l.width, l.hidden),
	}
	t.memory = t.ofDirection(l.memories.Of(f))
	t.bias = t.ofDirection(backend.In[T](f, inBias))
}

func (t *tile[T]) ofDirection(all []T) []T {
	size := len(all) >> (t.directions - 1)
	return all[t.direction*size:][:size]
}

// units returns the tile's part of the i'th run of hidden units.
func (t *tile[T]) units(runs []T, i int) []T {
	return runs[i*t.hidden+t.unitLo : i*t.hidden+t.unitHi]
}

func (t *tile[T]) gate(row, gate int) []T { return t.units(t.sums[row*t.rowSums+gate*t.padded:], 0) }

// advance does one phase of one step.
func (t *tile[T]) advance(phase int) {
	step, second := phase, false
	if t.phases() == 2 {
		step, second = phase/2, phase%2 == 1
	}
	inChunk := step % t.chunk
	chunkSteps := min(t.chunk, t.steps-step+inChunk)
	time, slot := step, inChunk
	if t.Direction == operator.Reverse || t.direction == 1 {
		time, slot = t.steps-1-step, chunkSteps-1-inChunk
	}
	sums := t.ofDirection(t.gateSums.Of(t.f))
	if inChunk == 0 && !second {
		t.project(sums, time-slot, chunkSteps)
	}
	t.sums = sums[slot*t.batch*t.rowSums:]
	t.h, t.next = t.ofDirection(t.state(t.f, step)), t.ofDirection(t.state(t.f, step+1))

	switch {
	case t.gates != gruGates:
		t.recurAll(step)
	case t.linearBeforeReset:
		t.recur(t.h, gruUpdate, gruUpdate, 2)
		for row := t.rowLo; row < t.rowHi; row++ {
			t.setBias(t.gate(row, gruHeldBack), t.biasOf(gruGates+gruCandidate))
		}
		t.recur(t.h, gruCandidate, gruHeldBack, 1)
	case !second:
		t.recur(t.h, gruUpdate, gruUpdate, 2)
		t.resetStates()
		return
	default:
		t.recur(t.memory, gruCandidate, gruCandidate, 1)
	}
	t.finish(time)
}

// project sets the gates of count steps to x·w and the biases.
func (t *tile[T]) project(sums []T, first, count int) {
	x := backend.In[T](t.f, inX)
	if t.quantize {
		x = t.rounded.Of(t.f)
	}
	x = x[first*t.batch*t.features:]
	p := gemm.Product[T]{M: count * t.batch, AllRows: t.steps * t.batch, CStride: t.rowSums}
	p.A.Data, p.A.Stride = x, t.features
	for gate := range t.gates {
		p.Bias, p.Residual = t.biasOf(gate), t.biasOf(t.gates+gate)
		if t.linearBeforeReset && gate == gruCandidate {
			p.Residual = nil
		}
		if t.loneRow && count == 1 {
			y := t.units(sums[gate*t.padded:], 0)
			t.setBias(y, p.Bias)
			if p.Residual != nil {
				floats.Add(y, y, t.units(p.Residual, 0))
			}
			t.addRowProduct(sums[gate*t.padded:], x, &t.w, gate, 1)
			continue
		}
		p.B, p.C = t.w.matrix(t.f, t.direction*t.gates+gate), sums[gate*t.padded:]
		t.multiply(&p, (count-1)*t.batch+t.rowHi)
	}
}

// multiply computes the tile's panels of a product, from its first row up to rowHi.
func (t *tile[T]) multiply(p *gemm.Product[T], rowHi int) {
	productsPerNanosecond := 64
	if p.B.Unit() != nil {
		productsPerNanosecond *= 8 // a guess that errs high, since each span converts the rows anew
		p.Room = t.room.Of(t.f, t.worker)
	}
	for lo, hi := range t.pacer.Spans(t.panelHi-t.panelLo, (rowHi-t.rowLo)*p.B.K*t.width/productsPerNanosecond) {
		p.RunBlock(t.rowLo, rowHi, t.panelLo+lo, t.panelLo+hi)
	}
}

// biasOf returns the i'th run of biases, or nil if there are none.
func (t *tile[T]) biasOf(i int) []T {
	if len(t.bias) == 0 {
		return nil
	}
	return t.bias[i*t.hidden:]
}

// setBias sets the tile's units y to theirs in a run of biases.
func (t *tile[T]) setBias(y, bias []T) {
	copyOrClear(y, bias[min(t.unitLo, len(bias)):])
}

// addRowProduct adds to sums the product of x with count gates' weights, in one call if the tile has all their units.
func (t *tile[T]) addRowProduct(sums, x []T, w *weights[T], gate, count int) {
	lo, hi, run := t.unitLo, t.panelHi*t.width, 1
	if hi-lo == t.padded {
		hi, run = count*t.padded, count
	}
	for i := 0; i < count; i += run {
		panels := w.panels(t.f, t.direction*t.gates+gate+i)[lo*w.depth:]
		simd.Gemv(floats.Singles(sums[i*t.padded:][lo:hi]), floats.Singles(x[:w.depth]), floats.Singles(panels), t.width)
	}
}

// recur adds h·r for count gates, from the given one on, to the sums from place on.
func (t *tile[T]) recur(h []T, gate, place, count int) {
	if t.loneRow {
		t.addRowProduct(t.sums[place*t.padded:], h, &t.r, gate, count)
		return
	}
	p := gemm.Product[T]{M: t.batch, CStride: t.rowSums, Accumulate: true}
	p.A.Data, p.A.Stride = h, t.hidden
	for i := range count {
		p.B, p.C = t.r.matrix(t.f, t.direction*t.gates+gate+i), t.sums[(place+i)*t.padded:]
		t.multiply(&p, t.rowHi)
	}
}

func (t *tile[T]) recurAll(step int) {
	h := t.h
	if t.quantize {
		h = t.ofDirection(t.rounded.Of(t.f)[t.steps*t.batch*t.features:])
		roundToBytes(h, t.h)
	}
	// Large weights are read back and forth, so that a step starts with those that the last left in the cache.
	const large = 1 << 12
	if step%2 == 0 || t.r.stride < large {
		t.recur(h, 0, 0, t.gates)
		return
	}
	for gate := t.gates - 1; gate >= 0; gate-- {
		t.recur(h, gate, gate, 1)
	}
}

// finish turns each row's gates into its next state and its output.
func (t *tile[T]) finish(time int) {
	lengths, y := backend.In[int32](t.f, inLengths), backend.Out[T](t.f, outY)
	for row := t.rowLo; row < t.rowHi; row++ {
		next, ended := t.units(t.next, row), lengths != nil && time >= int(lengths[row])
		switch {
		case ended:
			copy(next, t.units(t.h, row))
			next = nil
		case t.gates == lstmGates:
			t.lstm(next, row)
		case t.gates == gruGates:
			t.gru(next, row)
		default:
			t.activate(0, next, t.gate(row, 0))
		}
		if y != nil {
			copyOrClear(t.units(y, (time*t.directions+t.direction)*t.batch+row), next)
		}
	}
}
