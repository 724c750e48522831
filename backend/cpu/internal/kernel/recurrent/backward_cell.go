package recurrent

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/tensor"
)

func (l *gradient[T]) gate(f *backend.Frame, at, gate int) []T {
	return floats.Row(l.gates.row(f, at), gate, l.hidden)
}

// activate adds the biases to rows of gates, and applies the functions of all but a GRU's candidate.
func (l *gradient[T]) activate(f *backend.Frame, _, lo, hi int) {
	ofW, ofR := l.biases(backend.In[T](f, inBias))
	for at := lo; at < hi; at++ {
		gates := l.gates.row(f, at)
		if plain := gates[:l.plainGates*l.hidden]; ofW != nil {
			floats.Add(gates, gates, ofW)
			floats.Add(plain, plain, ofR)
		}
		sigmoids, last := gates[:len(gates)-l.hidden], gates[len(gates)-l.hidden:]
		floats.Sigmoid(sigmoids, sigmoids)
		if l.gateCount != gruGates {
			floats.Tanh(last, last)
		} else if !l.linearBeforeReset {
			floats.Mul(l.source.row(f, at), l.gate(f, at, gruReset), l.before.row(f, at))
		}
	}
}

// cellBefore returns an LSTM's c before a step, or nil for zeros.
func (l *gradient[T]) cellBefore(f *backend.Frame, step, sequence int) []T {
	if previous := l.previous(f, step, sequence); previous >= 0 {
		return l.cells.row(f, previous*l.batch+sequence)
	}
	return l.state(backend.In[T](f, inC), 0, sequence)
}

func (l *gradient[T]) listCells(f *backend.Frame, sequence int) {
	for i := range l.steps {
		step := l.inOrder(i)
		if step >= l.length(f, sequence) {
			continue
		}
		at := step*l.batch + sequence
		c := l.cells.row(f, at)
		floats.Mul(c, l.gate(f, at, lstmInput), l.gate(f, at, lstmCandidate))
		if before := l.cellBefore(f, step, sequence); before != nil {
			floats.MulAdd(c, l.gate(f, at, lstmForget), before, c)
		}
	}
}

// cell turns a step's gates into their gradients, and leaves in dh the part of the earlier state's that passes no gate.
func (l *gradient[T]) cell(f *backend.Frame, step, sequence int, r floats.Temp[T]) {
	at, dh := step*l.batch+sequence, l.dh.row(f, sequence)
	if step >= l.length(f, sequence) {
		clear(l.gates.row(f, at))
		clear(l.held.row(f, at))
		return
	}
	if dy := l.state(backend.OutGradient[T](f, outY), step, sequence); dy != nil {
		floats.Add(dh, dh, dy)
	}
	switch l.gateCount {
	case gruGates:
		l.gru(f, at, dh, r)
	case lstmGates:
		l.lstm(f, step, sequence, r)
		clear(dh)
	default:
		gate := l.gates.row(f, at)
		floats.TanhSlope(gate, gate)
		floats.Mul(gate, gate, dh)
		clear(dh)
	}
}

// throughSigmoid replaces a gate by the gradient of its input, given that the gate's own is a*b. It writes t.
func throughSigmoid[T tensor.Float](r floats.Temp[T], gate, a, b []T) {
	floats.SigmoidSlope(r.T, gate)
	floats.Mul(r.T, r.T, a)
	floats.Mul(gate, r.T, b)
}

func (l *gradient[T]) lstm(f *backend.Frame, step, sequence int, r floats.Temp[T]) {
	at, dh, dc := step*l.batch+sequence, l.dh.row(f, sequence), l.dc.row(f, sequence)
	input, output := l.gate(f, at, lstmInput), l.gate(f, at, lstmOutput)
	forget, candidate := l.gate(f, at, lstmForget), l.gate(f, at, lstmCandidate)
	floats.Tanh(r.S, l.cells.row(f, at))
	floats.TanhSlope(r.T, r.S)
	floats.Mul(r.T, r.T, output)
	floats.MulAdd(dc, dh, r.T, dc)
	throughSigmoid(r, output, dh, r.S)

	floats.TanhSlope(r.S, candidate)
	floats.Mul(r.S, r.S, input)
	throughSigmoid(r, input, dc, candidate)
	floats.Mul(candidate, r.S, dc)

	floats.Mul(r.S, dc, forget)
	if before := l.cellBefore(f, step, sequence); before != nil {
		throughSigmoid(r, forget, dc, before)
	} else {
		clear(forget)
	}
	copy(dc, r.S)
}

func (l *gradient[T]) gru(f *backend.Frame, at int, dh []T, r floats.Temp[T]) {
	update := l.gate(f, at, gruUpdate)
	reset := l.gate(f, at, gruReset)
	candidate := l.gate(f, at, gruCandidate)
	held := l.held.row(f, at)
	if _, ofR := l.biases(backend.In[T](f, inBias)); ofR != nil {
		floats.Add(held, held, floats.Row(ofR, gruCandidate, l.hidden))
	}
	if l.linearBeforeReset {
		floats.MulAdd(candidate, reset, held, candidate)
	} else {
		floats.Add(candidate, candidate, held)
	}
	floats.Tanh(candidate, candidate)
	floats.Sub(r.S, l.before.row(f, at), candidate)
	floats.TanhSlope(candidate, candidate)
	floats.ScaleShift(r.T, update, -1, 1)
	floats.Mul(r.T, r.T, dh)
	floats.Mul(candidate, candidate, r.T)
	floats.Mul(r.S, r.S, r.T)
	floats.Mul(dh, dh, update)
	floats.Mul(update, update, r.S)
	if !l.linearBeforeReset {
		copy(held, candidate)
		return
	}
	floats.Mul(r.S, candidate, reset)
	throughSigmoid(r, reset, candidate, held)
	copy(held, r.S)
}

// finishGRU takes in the gradient of what the candidate multiplied by r.
func (l *gradient[T]) finishGRU(f *backend.Frame, step, sequence int, r floats.Temp[T]) {
	at, dh, back := step*l.batch+sequence, l.dh.row(f, sequence), l.back.row(f, sequence)
	if l.linearBeforeReset {
		floats.Add(dh, dh, back)
		return
	}
	reset := l.gate(f, at, gruReset)
	floats.MulAdd(dh, back, reset, dh)
	throughSigmoid(r, reset, back, l.before.row(f, at))
}
