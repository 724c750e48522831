package differential

import (
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// yield makes values the outputs of a body.
func yield(body *onnxtest.Builder, values ...string) *onnxtest.Builder {
	for _, value := range values {
		copied := body.Op("Identity", nil, value)
		body.Output(copied, copied)
	}
	return body
}

// branch adds an If whose sides give different values of x.
func branch(g *graph, b *onnxtest.Builder, condition, x, outer string) string {
	yes, no := b.Body(), b.Body()
	return b.Op("If", attrs{
		"then_branch": yield(yes, yes.Op(pick(g, "Add", "Max"), nil, x, outer)),
		"else_branch": yield(no, pick(g, x, no.Op("Tanh", nil, x))),
	}, condition)
}

var control = []family{
	{name: "If", opsets: since(13), draw: func(g *graph) {
		dims := g.Dims(1, 3)
		x := feed(g, f32, dims...)
		g.Out(g.Call("Mul", x, branch(g, g.Builder, g.Either(g.Random(tensor.Bool, 1)), g.Call("Neg", x), either(g, g.Broadcastable(dims)...))))
	}},
	{name: "Loop", opsets: since(13), draw: func(g *graph) {
		n, body := g.Int(1, 20), g.Body()
		outer, last := feed(g, f32, n), g.Either(tensor.Scalar(int64(g.Int(0, 6))))
		i, _ := body.Input("i", i64), body.Input("go_on", tensor.Bool)
		a, b, grown := body.Input("a", f32, n), body.Input("b", f32, n), body.Input("grown", f32, "length")
		goOn := body.Op("Less", nil, i, last)
		next := branch(g, body, goOn, body.Op("Sub", nil, a, b), outer)
		yield(body, goOn, pick(g, b, next), pick(g, a, next), body.Op("Concat", attrs{"axis": 0}, grown, a), next, i)
		trips := perhaps(g, g.Either(tensor.Scalar(int64(g.Int(1, 5)))))
		g.Out(g.OpN(5, "Loop", attrs{"body": body}, trips, g.Constant(tensor.Scalar(true)), outer, either(g, n), either(g, g.Int(0, 2)))...)
	}},
	{name: "Scan", opsets: since(11), draw: func(g *graph) {
		n, steps, axes, body := g.Int(1, 9), g.Int(1, 5), g.Ints(2, 0, 1), g.Body()
		state, p, q := body.Input("state", f32, n), body.Input("p", f32, n), body.Input("q", f32, n)
		next := body.Op("Add", nil, body.Op("Mul", nil, state, p), q)
		scanned := func(axis int) string { return feed(g, f32, with([]int{n, n}, axis, steps)...) }
		g.Out(g.OpN(3, "Scan", attrs{
			"body": yield(body, next, next, state), "num_scan_inputs": 2, "scan_input_axes": axes, "scan_input_directions": g.Ints(2, 0, 1),
			"scan_output_axes": g.Ints(2, -2, 1), "scan_output_directions": g.Ints(2, 0, 1),
		}, either(g, n), scanned(axes[0]), scanned(axes[1]))...)
	}},
}
