package recurrent

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

// tile is one thread's share of a run: some rows and hidden units of one direction.
type tile[T simd.Float] struct {
	*layer[T]
	f                *backend.Frame
	direction        int
	rowLo, rowHi     int
	panelLo, panelHi int
	unitLo, unitHi   int
	activations      []operator.GateFunction

	// These are the direction's, and have all its rows and units.
	bias, memory []T
	sums, h      []T // the gates of the current step, and the state before it
	next         []T
}

func (t *tile[T]) place(l *layer[T], f *backend.Frame, sequence, panelLo, panelHi int) {
	direction, block := sequence/l.rowBlocks, sequence%l.rowBlocks
	*t = tile[T]{
		layer: l, f: f, direction: direction, activations: l.functions(direction),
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

func (t *tile[T]) gate(row, gate int) []T { return t.units(t.sums, row*t.gates+gate) }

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
	t.sums = sums[slot*t.batch*t.gates*t.hidden:]
	t.h, t.next = t.ofDirection(t.state(t.f, step)), t.ofDirection(t.state(t.f, step+1))

	switch {
	case t.gates != gruGates:
		t.recurAll(step)
	case t.linearBeforeReset:
		t.recurGate(gruUpdate, t.h)
		t.recurGate(gruReset, t.h)
		for row := t.rowLo; row < t.rowHi; row++ {
			t.setBias(t.units(t.memory, row), t.biasOf(gruGates+gruCandidate))
		}
		t.recur(gruCandidate, t.h, t.memory, t.hidden)
	case !second:
		t.recurGate(gruUpdate, t.h)
		t.recurGate(gruReset, t.h)
		t.resetStates()
		return
	default:
		t.recurGate(gruCandidate, t.memory)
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
	p := gemm.Product[T]{M: count * t.batch, CStride: t.gates * t.hidden}
	p.A.Data, p.A.Stride = x, t.features
	for gate := range t.gates {
		p.Bias, p.Residual = t.biasOf(gate), t.biasOf(t.gates+gate)
		if t.linearBeforeReset && gate == gruCandidate {
			p.Residual = nil
		}
		if t.loneRow && count == 1 {
			y := t.units(sums, gate)
			t.setBias(y, p.Bias)
			if p.Residual != nil {
				simd.Add(singles(y), singles(y), singles(t.units(p.Residual, 0)))
			}
			t.addRowProduct(y, x, &t.w, gate)
			continue
		}
		p.B, p.C = t.w.matrix(t.f, t.direction*t.gates+gate), sums[gate*t.hidden:]
		p.RunBlock(t.rowLo, (count-1)*t.batch+t.rowHi, t.panelLo, t.panelHi)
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

func (t *tile[T]) addRowProduct(y, x []T, w *weights[T], gate int) {
	simd.Gemv(singles(y), singles(x[:w.depth]), singles(w.panels(t.f, t.direction*t.gates+gate)[t.unitLo*w.depth:]))
}

// recur adds h·r for one gate to the rows of out.
func (t *tile[T]) recur(gate int, h, out []T, stride int) {
	if t.loneRow {
		t.addRowProduct(t.units(out, 0), h, &t.r, gate)
		return
	}
	p := gemm.Product[T]{M: t.batch, B: t.r.matrix(t.f, t.direction*t.gates+gate), C: out, CStride: stride, Accumulate: true}
	p.A.Data, p.A.Stride = h, t.hidden
	p.RunBlock(t.rowLo, t.rowHi, t.panelLo, t.panelHi)
}

func (t *tile[T]) recurGate(gate int, h []T) {
	t.recur(gate, h, t.sums[gate*t.hidden:], t.gates*t.hidden)
}

func (t *tile[T]) recurAll(step int) {
	h := t.h
	if t.quantize {
		h = t.ofDirection(t.rounded.Of(t.f)[t.steps*t.batch*t.features:])
		roundToBytes(h, t.h)
	}
	for gate := range t.gates {
		// Each step starts with the weights that the last one left in the cache.
		if step%2 == 1 {
			gate = t.gates - 1 - gate
		}
		t.recurGate(gate, h)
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
