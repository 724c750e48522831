package recurrent

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// The gates, in the order of the weights.
const (
	gruUpdate = iota
	gruReset
	gruCandidate
	gruHeldBack // no gate: the candidate's h·r, if the reset gate comes after it
)

const (
	lstmInput = iota
	lstmOutput
	lstmForget
	lstmCandidate
)

// The places of ONNX's activations.
const (
	functionF = iota
	functionG
	functionH
)

// activate sets y to a function of the gate x, which it first clips in place.
func (t *tile[T]) activate(function int, y, x []T) {
	if t.Clip > 0 {
		clamp(x, t.Clip)
	}
	apply(t.activations[function], y, x)
}

// resetStates leaves in memory the states that the reset gates let through.
func (t *tile[T]) resetStates() {
	for row := t.rowLo; row < t.rowHi; row++ {
		reset := t.gate(row, gruReset)
		t.activate(functionF, reset, reset)
		floats.Mul(t.units(t.memory, row), reset, t.units(t.h, row))
	}
}

func (t *tile[T]) gru(next []T, row int) {
	update, reset, candidate := t.gate(row, gruUpdate), t.gate(row, gruReset), t.gate(row, gruCandidate)
	t.activate(functionF, update, update)
	if t.linearBeforeReset {
		t.activate(functionF, reset, reset)
		floats.MulAdd(candidate, reset, t.gate(row, gruHeldBack), candidate)
	}
	t.activate(functionG, candidate, candidate)
	floats.Mul(next, update, t.units(t.h, row))
	complement(update, update)
	floats.MulAdd(next, update, candidate, next)
}

func (t *tile[T]) lstm(next []T, row int) {
	input, output := t.gate(row, lstmInput), t.gate(row, lstmOutput)
	forget, candidate := t.gate(row, lstmForget), t.gate(row, lstmCandidate)
	c := t.units(t.memory, row)
	if t.usualLSTM {
		simd.LSTMCell(floats.Singles(next), floats.Singles(c), floats.Singles(input), floats.Singles(output), floats.Singles(forget), floats.Singles(candidate))
		return
	}
	peepholes := t.ofDirection(backend.In[T](t.f, inPeepholes))
	if len(peepholes) > 0 {
		floats.MulAdd(input, t.units(peepholes, lstmInput), c, input)
		floats.MulAdd(forget, t.units(peepholes, lstmForget), c, forget)
	}
	t.activate(functionF, input, input)
	if t.coupleForget {
		complement(forget, input)
	} else {
		t.activate(functionF, forget, forget)
	}
	t.activate(functionG, candidate, candidate)
	floats.Mul(c, c, forget)
	floats.MulAdd(c, input, candidate, c)
	if len(peepholes) > 0 {
		floats.MulAdd(output, t.units(peepholes, lstmOutput), c, output)
	}
	t.activate(functionF, output, output)
	apply(t.activations[functionH], next, c)
	floats.Mul(next, next, output)
}
