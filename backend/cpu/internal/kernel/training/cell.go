package training

import "github.com/tenon/tenon/backend"

// The gates, in the order of the weights.
const (
	gruUpdate = iota
	gruReset
	gruCandidate
)

const (
	lstmInput = iota
	lstmOutput
	lstmForget
	lstmCandidate
)

func (l *layer[T]) gate(f *backend.Frame, at, gate int) []T {
	return row(l.gates.row(f, at), gate, l.hidden)
}

// activate adds the biases to rows of gates, and applies the functions of all but a GRU's candidate.
func (l *layer[T]) activate(f *backend.Frame, _, lo, hi int) {
	ofW, ofR := l.biases(backend.In[T](f, inBias))
	for at := lo; at < hi; at++ {
		gates := l.gates.row(f, at)
		if plain := gates[:l.plainGates*l.hidden]; ofW != nil {
			add(gates, gates, ofW)
			add(plain, plain, ofR)
		}
		sigmoids, last := gates[:len(gates)-l.hidden], gates[len(gates)-l.hidden:]
		sigmoid(sigmoids, sigmoids)
		if l.gateCount != gruGates {
			tanh(last, last)
		} else if !l.linearBeforeReset {
			mul(l.source.row(f, at), l.gate(f, at, gruReset), l.before.row(f, at))
		}
	}
}

// cellBefore returns an LSTM's c before a step, or nil for zeros.
func (l *layer[T]) cellBefore(f *backend.Frame, step, sequence int) []T {
	if previous := l.previous(f, step, sequence); previous >= 0 {
		return l.cells.row(f, previous*l.batch+sequence)
	}
	return l.state(backend.In[T](f, inC), 0, sequence)
}

func (l *layer[T]) listCells(f *backend.Frame, sequence int) {
	for i := range l.steps {
		step := l.inOrder(i)
		if step >= l.length(f, sequence) {
			continue
		}
		at := step*l.batch + sequence
		c := l.cells.row(f, at)
		mul(c, l.gate(f, at, lstmInput), l.gate(f, at, lstmCandidate))
		if before := l.cellBefore(f, step, sequence); before != nil {
			mulAdd(c, l.gate(f, at, lstmForget), before, c)
		}
	}
}

// cell turns a step's gates into their gradients, and leaves in dh the part of the earlier state's that passes no gate.
func (l *layer[T]) cell(f *backend.Frame, step, sequence int, r room[T]) {
	at, dh := step*l.batch+sequence, l.dh.row(f, sequence)
	if step >= l.length(f, sequence) {
		clear(l.gates.row(f, at))
		clear(l.held.row(f, at))
		return
	}
	if dy := l.state(backend.OutGradient[T](f, outY), step, sequence); dy != nil {
		add(dh, dh, dy)
	}
	switch l.gateCount {
	case gruGates:
		l.gru(f, at, dh, r)
	case lstmGates:
		l.lstm(f, step, sequence, r)
		clear(dh)
	default:
		gate := l.gates.row(f, at)
		tanhSlope(gate, gate)
		mul(gate, gate, dh)
		clear(dh)
	}
}

// throughSigmoid replaces a gate by the gradient of its input, given that the gate's own is a*b. It writes t.
func (r room[T]) throughSigmoid(gate, a, b []T) {
	sigmoidSlope(r.t, gate)
	mul(r.t, r.t, a)
	mul(gate, r.t, b)
}

func (l *layer[T]) lstm(f *backend.Frame, step, sequence int, r room[T]) {
	at, dh, dc := step*l.batch+sequence, l.dh.row(f, sequence), l.dc.row(f, sequence)
	input, output := l.gate(f, at, lstmInput), l.gate(f, at, lstmOutput)
	forget, candidate := l.gate(f, at, lstmForget), l.gate(f, at, lstmCandidate)
	tanh(r.s, l.cells.row(f, at))
	tanhSlope(r.t, r.s)
	mul(r.t, r.t, output)
	mulAdd(dc, dh, r.t, dc)
	r.throughSigmoid(output, dh, r.s)

	tanhSlope(r.s, candidate)
	mul(r.s, r.s, input)
	r.throughSigmoid(input, dc, candidate)
	mul(candidate, r.s, dc)

	mul(r.s, dc, forget)
	if before := l.cellBefore(f, step, sequence); before != nil {
		r.throughSigmoid(forget, dc, before)
	} else {
		clear(forget)
	}
	copy(dc, r.s)
}

func (l *layer[T]) gru(f *backend.Frame, at int, dh []T, r room[T]) {
	update, reset, candidate, held := l.gate(f, at, gruUpdate), l.gate(f, at, gruReset), l.gate(f, at, gruCandidate), l.held.row(f, at)
	if _, ofR := l.biases(backend.In[T](f, inBias)); ofR != nil {
		add(held, held, row(ofR, gruCandidate, l.hidden))
	}
	if l.linearBeforeReset {
		mulAdd(candidate, reset, held, candidate)
	} else {
		add(candidate, candidate, held)
	}
	tanh(candidate, candidate)
	sub(r.s, l.before.row(f, at), candidate)
	tanhSlope(candidate, candidate)
	scaleShift(r.t, update, -1, 1)
	mul(r.t, r.t, dh)
	mul(candidate, candidate, r.t)
	mul(r.s, r.s, r.t)
	mul(dh, dh, update)
	mul(update, update, r.s)
	if !l.linearBeforeReset {
		copy(held, candidate)
		return
	}
	mul(r.s, candidate, reset)
	r.throughSigmoid(reset, candidate, held)
	copy(held, r.s)
}

// finishGRU takes in the gradient of what the candidate multiplied by r.
func (l *layer[T]) finishGRU(f *backend.Frame, step, sequence int, r room[T]) {
	at, dh, back := step*l.batch+sequence, l.dh.row(f, sequence), l.back.row(f, sequence)
	if l.linearBeforeReset {
		add(dh, dh, back)
		return
	}
	reset := l.gate(f, at, gruReset)
	mulAdd(dh, back, reset, dh)
	r.throughSigmoid(reset, back, l.before.row(f, at))
}
