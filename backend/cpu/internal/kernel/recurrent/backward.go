package recurrent

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// gradient is the gradient of one direction of an RNN, GRU or LSTM.
//
// The forward kernel saves only y. That gives the state before every step, and
// so the gates of all steps in two large products. One pass back through time
// turns the gates into their gradients, and large products give the rest.
type gradient[T tensor.Float] struct {
	steps, batch, hidden  int
	direction, directions int
	reverse               bool
	gateCount             int
	plainGates            int // those that add a product of the state: all but a GRU's candidate
	linearBeforeReset     bool

	// These have a row for each step of each sequence.
	before, gates view[T]
	cells         view[T] // an LSTM's c after the step
	source, held  view[T] // what a GRU's candidate multiplies by r, and the product or its gradient
	// These have a row for each sequence.
	dh, dc, back view[T]

	plainR, candidateR *operand[T]
	spare              floats.Temps[T]
}

func bindBackward[T tensor.Float](op operator.Operator, n *backend.Node) (backend.Step, error) {
	x := n.In[inX].Dims()
	l := gradient[T]{steps: x[0], batch: x[1], hidden: n.In[inR].Dims()[2], directions: n.In[inR].Dims()[0]}
	c := cellOf(op)
	l.gateCount, l.plainGates = c.gates, c.gates
	if c.gates == gruGates {
		l.plainGates, l.linearBeforeReset = gruGates-1, c.linearBeforeReset
	}
	rows := l.steps * l.batch
	l.before = newView[T](n, rows, l.hidden)
	l.gates = newView[T](n, rows, l.gateCount*l.hidden)
	l.cells = newView[T](n, rows, l.hidden)
	l.source, l.held = l.before, l.cells
	if l.gateCount == gruGates && !l.linearBeforeReset {
		l.source = newView[T](n, rows, l.hidden)
	}
	l.dh = newView[T](n, l.batch, l.hidden)
	l.dc = newView[T](n, l.batch, l.hidden)
	l.spare = floats.NewTemps[T](n, l.hidden)
	l.back = l.dc
	steps := []backend.Step{func(f *backend.Frame) error { return checkLengths(f, l.steps) }}
	for direction := range l.directions {
		one := l
		one.direction, one.reverse = direction, c.Direction == operator.Reverse || direction == 1
		steps = append(steps, one.bind(n, x[2])...)
	}
	return backend.Sequential(steps...), nil
}

func (l *gradient[T]) bind(n *backend.Node, features int) []backend.Step {
	rows, all, plain := l.gates.rows, l.gates.cols, l.plainGates*l.hidden
	own := func(memory matrix.Memory[T], cols int) view[T] {
		return dense(memory, l.directions*all, cols).band(l.direction*all, all)
	}
	x := dense(matrix.In[T](inX), rows, features)
	w := own(matrix.In[T](inW), features)
	r := own(matrix.In[T](inR), l.hidden)
	l.plainR = newOperand(n, r.band(0, plain))
	steps := []backend.Step{
		backend.Split(rows, 0.2*float64(l.hidden), l.listStates),
		product(n, l.gates, x, w.transposed(), false),
		product(n, l.gates.columns(0, plain), l.before, r.band(0, plain).transposed(), true),
		backend.Split(rows, float64(all), l.activate),
		l.plainR.pack,
	}
	if l.gateCount == gruGates {
		candidate := r.band(plain, l.hidden)
		l.candidateR = newOperand(n, candidate)
		steps = append(steps, product(n, l.held, l.source, candidate.transposed(), false), l.candidateR.pack)
	}
	// Sequences do not meet, so each thread takes some through all steps.
	share := (l.batch + n.Threads() - 1) / n.Threads()
	body := backend.Body(l.unroll)
	steps = append(steps, func(f *backend.Frame) error {
		f.Parallel(l.batch, max(share, backend.Grain(0.05*float64(l.steps*all*l.hidden))), body)
		return nil
	})
	if n.Out[inX].Present() {
		steps = append(steps, product(n, dense(matrix.Out[T](inX), rows, features), l.gates, w, l.direction > 0))
	}
	if n.Out[inW].Present() {
		steps = append(steps, product(n, own(matrix.Out[T](inW), features), l.gates.transposed(), x, false))
	}
	if dr := own(matrix.Out[T](inR), l.hidden); n.Out[inR].Present() {
		steps = append(steps, product(n, dr.band(0, plain), l.gates.columns(0, plain).transposed(), l.before, false),
			product(n, dr.band(plain, all-plain), l.held.transposed(), l.source, false))
	}
	if n.Out[inBias].Present() {
		steps = append(steps, l.sumBiases)
	}
	return steps
}

func (l *gradient[T]) length(f *backend.Frame, sequence int) int {
	if lengths := backend.In[int32](f, inLengths); lengths != nil {
		return int(lengths[sequence])
	}
	return l.steps
}

// previous returns the step that a sequence takes before the given one, or -1.
func (l *gradient[T]) previous(f *backend.Frame, step, sequence int) int {
	switch {
	case !l.reverse:
		return step - 1
	case step+1 < l.length(f, sequence):
		return step + 1
	}
	return -1
}

// inOrder returns the step that is taken i-th.
func (l *gradient[T]) inOrder(i int) int {
	if l.reverse {
		return l.steps - 1 - i
	}
	return i
}

// state returns a sequence's part of a tensor like y at a step, or of one like h at step 0. It is nil if that is absent.
func (l *gradient[T]) state(all []T, step, sequence int) []T {
	return floats.Row(all, (step*l.directions+l.direction)*l.batch+sequence, l.hidden)
}

func (l *gradient[T]) listStates(f *backend.Frame, _, lo, hi int) {
	for i := lo; i < hi; i++ {
		state := l.state(backend.In[T](f, inH), 0, i%l.batch)
		if step := l.previous(f, i/l.batch, i%l.batch); step >= 0 {
			state = l.state(backend.Result[T](f, outY), step, i%l.batch)
		}
		copyOrClear(l.before.row(f, i), state)
	}
}

// unroll takes sequences lo to hi back through time.
func (l *gradient[T]) unroll(f *backend.Frame, worker, lo, hi int) {
	r := l.spare.Of(f, worker, l.hidden)
	for sequence := lo; sequence < hi; sequence++ {
		l.begin(f, sequence)
	}
	for i := l.steps - 1; i >= 0 && !f.Cancelled(); i-- {
		step := l.inOrder(i)
		for sequence := lo; sequence < hi; sequence++ {
			l.cell(f, step, sequence, r)
		}
		first := step*l.batch + lo
		if l.gateCount == gruGates {
			l.timesR(f, &l.back, lo, hi, &l.held, first, l.candidateR, false)
			for sequence := lo; sequence < hi; sequence++ {
				l.finishGRU(f, step, sequence, r)
			}
		}
		l.timesR(f, &l.dh, lo, hi, &l.gates, first, l.plainR, true)
	}
	for sequence := lo; sequence < hi; sequence++ {
		copy(l.state(backend.Out[T](f, inH), 0, sequence), l.dh.row(f, sequence))
		copy(l.state(backend.Out[T](f, inC), 0, sequence), l.dc.row(f, sequence))
	}
}

// timesR gives rows lo to hi of c the product of as many rows of a, from the first on, with r.
func (l *gradient[T]) timesR(f *backend.Frame, c *view[T], lo, hi int, a *view[T], first int, r *operand[T], accumulate bool) {
	p := gemm.Product[T]{
		M: hi - lo, A: gemm.Rows[T]{Data: a.from(f, first), Stride: a.rowStride}, B: r.packed(f),
		C: c.from(f, lo), CStride: c.rowStride, Accumulate: accumulate,
	}
	p.Run()
}

// begin takes the gradients of a sequence's last states, which are zeros, whatever h and c, if its length is given as 0.
func (l *gradient[T]) begin(f *backend.Frame, sequence int) {
	var dh, dc []T
	if l.length(f, sequence) > 0 || backend.In[int32](f, inLengths) == nil {
		dh, dc = backend.OutGradient[T](f, outH), backend.OutGradient[T](f, outC)
	}
	copyOrClear(l.dh.row(f, sequence), l.state(dh, 0, sequence))
	copyOrClear(l.dc.row(f, sequence), l.state(dc, 0, sequence))
	if l.gateCount == lstmGates {
		l.listCells(f, sequence)
	}
}

// biases returns this direction's two parts of a tensor like the bias, or nil.
func (l *gradient[T]) biases(all []T) (ofW, ofR []T) {
	return floats.Row(all, 2*l.direction, l.gates.cols), floats.Row(all, 2*l.direction+1, l.gates.cols)
}

func (l *gradient[T]) sumBiases(f *backend.Frame) error {
	ofW, ofR := l.biases(backend.Out[T](f, inBias))
	plain := l.plainGates * l.hidden
	clear(ofW)
	clear(ofR)
	for i := range l.gates.rows {
		floats.Add(ofW, ofW, l.gates.row(f, i))
		floats.Add(ofR[plain:], ofR[plain:], l.held.row(f, i))
	}
	copy(ofR[:plain], ofW)
	return nil
}
