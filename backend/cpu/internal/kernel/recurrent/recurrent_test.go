package recurrent_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm/gemmtest"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var f32, values = testkit.F32, testkit.Values

func with(direction operator.Direction, functions ...operator.GateFunction) operator.Recurrence {
	return operator.Recurrence{Direction: direction, Functions: functions}
}

func TestLiteralAnswers(t *testing.T) {
	same := operator.GateFunction{Kind: operator.GateAffine, Alpha: 1}
	x, one, two := f32(3, 1, 1).Of(1, 2, 3), f32(1, 1, 1).Of(1), f32(1, 1, 1).Of(2)
	lstmW, lstmR := f32(1, 4, 1).Of(0.25, 2, 0.5, 4), f32(1, 4, 1).Of(0, 0, 0, 1)
	gru := values(one, f32(1, 3, 1).Of(0.25, 0.5, 1), f32(1, 3, 1).Of(0, 0, 1), f32(1, 6).Of(0, 0, 0, 0, 0, 4), nil, two)
	cases := []testkit.Case{
		{Name: "reverse starts at the row's own end", Op: operator.RNN{Recurrence: with(operator.Reverse, same)},
			In: values(x, one, two, nil, testkit.I32(1).Of(2)), Want: values(f32(3, 1, 1, 1).Of(5, 2, 0), f32(1, 1, 1).Of(5))},
		{Name: "a row with no steps gives zeros", Op: operator.RNN{}, In: values(x, one, two, nil, testkit.I32(1).Of(0), two),
			Want: values(nil, f32(1, 1, 1).Of(0))},
		{Name: "no steps keep the state", Op: operator.RNN{}, In: values(f32(0, 1, 1).Of(), one, two, nil, nil, two), Want: values(nil, two)},
		{Name: "clip", Op: operator.RNN{Recurrence: operator.Recurrence{Clip: 5, Functions: []operator.GateFunction{same}}},
			In: values(x, one, two), Want: values(f32(3, 1, 1, 1).Of(1, 4, 5))},
		{Name: "GRU resets the state", Op: operator.GRU{Recurrence: with(operator.Forward, same, same)}, In: gru, Want: values(nil, f32(1, 1, 1).Of(5))},
		{Name: "GRU resets the product and its bias", Op: operator.GRU{Recurrence: with(operator.Forward, same, same), LinearBeforeReset: true},
			In: gru, Want: values(nil, f32(1, 1, 1).Of(3.5))},
		{Name: "the output's peephole sees the new cell", Op: operator.LSTM{Recurrence: with(operator.Forward, same, same, same)},
			In:   values(one, lstmW, lstmR, nil, nil, nil, two, f32(1, 3).Of(0.125, 1, 0.25)),
			Want: values(nil, f32(1, 1, 1).Of(24), f32(1, 1, 1).Of(4))},
		{Name: "coupled forget gate", Op: operator.LSTM{Recurrence: with(operator.Forward, same, same, same), CoupleForget: true},
			In: values(one, lstmW, lstmR, nil, nil, nil, two), Want: values(nil, f32(1, 1, 1).Of(5), f32(1, 1, 1).Of(2.5))},
		{Name: "quantised inputs round to 256 levels", Op: operator.LSTM{Recurrence: with(operator.Forward, same, same, same), Quantize: true},
			In: values(f32(1, 2, 1).Of(255, 1.4), lstmW, lstmR), Want: values(nil, nil, f32(1, 2, 1).Of(255*255, 1))},
		{Name: "too long a row", Op: operator.RNN{}, In: values(x, one, two, nil, testkit.I32(1).Of(4)), Err: "length 4, want 0 to 3"},
		{Name: "weights of another cell", Op: operator.GRU{}, In: values(x, lstmW, lstmR), Err: `"w" is float32[1 4 1], want dims [1 3 1]`},
		{Name: "too few activations", Op: operator.GRU{Recurrence: with(operator.Forward, same)}, In: gru, Err: "1 activations, want 2"},
	}
	for kind, want := range map[operator.GateKind][2]float32{
		operator.GateSigmoid: {0.26894142, 0.95257413}, operator.GateTanh: {-0.76159416, 0.99505475}, operator.GateRelu: {0, 3},
		operator.GateAffine: {-0.25, 1.75}, operator.GateLeakyRelu: {-0.5, 3}, operator.GateThresholdedRelu: {0, 3},
		operator.GateScaledTanh: {-0.12245933, 0.31757448}, operator.GateHardSigmoid: {0, 1}, operator.GateElu: {-0.31606028, 3},
		operator.GateSoftsign: {-0.5, 0.75}, operator.GateSoftplus: {0.31326169, 3.04858735},
	} {
		cases = append(cases, testkit.Case{Name: fmt.Sprint("activation ", kind),
			Op: operator.RNN{Recurrence: with(operator.Forward, operator.GateFunction{Kind: kind, Alpha: 0.5, Beta: 0.25})},
			In: values(f32(1, 2, 1).Of(-1, 3), one, one), Want: values(f32(1, 1, 2, 1).Of(want[:]...))})
	}
	testkit.Run(t, cases)
}

type dims struct{ steps, batch, features, hidden, directions int }

// formula computes y as the specification writes it, with the usual activations.
func (d dims) formula(op operator.Operator, gates int, in []tensor.Value) []float64 {
	floats := func(i int) []float64 { return in[i].(*tensor.Tensor).Floats() }
	x, w, r, bias, lengths, first := floats(0), floats(1), floats(2), floats(3), floats(4), floats(5)
	sigmoid := func(v float64) float64 { return 1 / (1 + math.Exp(-v)) }
	y := make([]float64, d.steps*d.directions*d.batch*d.hidden)
	for sequence := range d.directions * d.batch {
		direction, row := sequence/d.batch, sequence%d.batch
		linear := func(matrix, v []float64, gate, unit, half int) float64 {
			sum := bias[((2*direction+half)*gates+gate)*d.hidden+unit]
			for i, weight := range matrix[((direction*gates+gate)*d.hidden+unit)*len(v):][:len(v)] {
				sum += weight * v[i]
			}
			return sum
		}
		h, c := first[sequence*d.hidden:][:d.hidden], make([]float64, d.hidden)
		for step := range int(lengths[row]) {
			time := []int{step, int(lengths[row]) - 1 - step}[direction]
			input, next := x[(time*d.batch+row)*d.features:][:d.features], y[(time*d.directions*d.batch+sequence)*d.hidden:][:d.hidden]
			gate := func(g, unit int) float64 { return linear(w, input, g, unit, 0) + linear(r, h, g, unit, 1) }
			for u := 0; gates == 3 && u < d.hidden; u++ {
				c[u] = sigmoid(gate(1, u)) * h[u]
			}
			for u := range next {
				switch op := op.(type) {
				case operator.LSTM:
					c[u] = sigmoid(gate(2, u))*c[u] + sigmoid(gate(0, u))*math.Tanh(gate(3, u))
					next[u] = sigmoid(gate(1, u)) * math.Tanh(c[u])
				case operator.GRU:
					update, recurrent := sigmoid(gate(0, u)), linear(r, c, 2, u, 1)
					if op.LinearBeforeReset {
						recurrent = sigmoid(gate(1, u)) * linear(r, h, 2, u, 1)
					}
					next[u] = (1-update)*math.Tanh(linear(w, input, 2, u, 0)+recurrent) + update*h[u]
				default:
					next[u] = math.Tanh(gate(0, u))
				}
			}
			h = next
		}
	}
	return y
}

func (d dims) inputs(gates int, dtype tensor.DType) []tensor.Value {
	random := func(scale float64, dims ...int) tensor.Value {
		numbers := testkit.Random(uint64(len(dims)+dims[len(dims)-1]), dims...).Floats()
		for i := range numbers {
			numbers[i] *= scale
		}
		t, _ := tensor.Cast(tensor.Of(numbers, dims...), dtype)
		return t
	}
	lengths := make([]int32, d.batch)
	for row := range lengths {
		lengths[row] = int32(d.steps - row%d.steps)
	}
	return values(random(1, d.steps, d.batch, d.features), random(0.3, d.directions, gates*d.hidden, d.features),
		random(0.1, d.directions, gates*d.hidden, d.hidden), random(1, d.directions, 2*gates*d.hidden),
		tensor.Vector(lengths...), random(1, d.directions, d.batch, d.hidden))
}

// The dims reach each way of sharing out the work: lockstep, blocks of rows, and several chunks of steps.
func TestEqualsFormulaOnAnyNumberOfThreads(t *testing.T) {
	for _, d := range []dims{{3, 2, 5, 7, 2}, {4, 1, 20, 200, 1}, {3, 1, 5, 192, 2}, {1, 1, 99, 128, 1}, {2, 1, 3, 40, 2}, {2, 50, 9, 70, 2}, {33, 9, 3, 17, 2}} {
		r := with([]operator.Direction{1: operator.Forward, 2: operator.Bidirectional}[d.directions])
		for i, op := range []operator.Operator{
			operator.RNN{Recurrence: r}, operator.GRU{Recurrence: r}, operator.GRU{Recurrence: r, LinearBeforeReset: true}, operator.LSTM{Recurrence: r},
		} {
			for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
				gates := []int{1, 3, 3, 4}[i]
				in := d.inputs(gates, dtype)
				want, _ := tensor.Cast(tensor.Of(d.formula(op, gates, in), d.steps, d.directions, d.batch, d.hidden), dtype)
				t.Run(fmt.Sprint(operator.Name(op), d, dtype), func(t *testing.T) {
					gemmtest.Floats(t, func(t *testing.T) {
						alone := run(t, op, in, 1)
						if diff := testkit.Diff(alone, want, 1e-5); diff != "" {
							t.Error(diff)
						}
						if !run(t, op, in, 8).Equal(alone) {
							t.Error("8 threads give other bits than 1")
						}
					})
				})
			}
		}
	}
}

func run(t *testing.T, op operator.Operator, in []tensor.Value, threads int) *tensor.Tensor {
	t.Helper()
	config := testkit.Config(t, false)
	config.Threads = threads
	plan, err := testkit.Compile(config, func(b *graph.Builder) {
		inputs := []*graph.Value{b.Input("", testkit.TypeOf(in[0]))}
		for _, v := range in[1:] {
			inputs = append(inputs, b.Constant(v.(*tensor.Tensor)))
		}
		b.Output(b.Apply(op, inputs...))
	})
	if err != nil {
		t.Fatal(err)
	}
	out, err := testkit.RunPlan(t, plan, in[0])
	if err != nil {
		t.Fatal(err)
	}
	return out[0].(*tensor.Tensor)
}
