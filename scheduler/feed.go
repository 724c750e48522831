package scheduler

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// feed is an output that becomes an input of the next run.
type feed struct {
	output, input int
	// taken and given are the input's and the output's types, as the model has them.
	taken, given operator.Info
	// grows is set for a cache that the program keeps with one axis moved to the front, so that a run only adds to its end.
	grows    bool
	axis     int          // that one, as the model has it
	appender reflect.Type // the operator that adds to it
	device   *deviceState // the device that is to compute the output, or nil
}

func findFeeds(g *graph.Graph, outputs []string, feedback map[string]string) ([]feed, error) {
	feedback, err := expandFeedback(feedback, outputs)
	if err != nil {
		return nil, err
	}
	var feeds []feed
	for _, output := range slices.Sorted(maps.Keys(feedback)) {
		input := feedback[output]
		f := feed{output: slices.Index(outputs, output), input: slices.IndexFunc(g.Inputs, func(v *graph.Value) bool { return v.Name == input })}
		switch {
		case f.output < 0:
			return nil, fmt.Errorf("feedback: the model has no output %q", output)
		case f.input < 0:
			return nil, fmt.Errorf("feedback: the model has no input %q", input)
		case slices.ContainsFunc(feeds, func(other feed) bool { return other.input == f.input }):
			return nil, fmt.Errorf("feedback: input %q is fed by two outputs, want one", input)
		}
		f.taken, f.given = g.Inputs[f.input].Type(), g.Outputs[f.output].Type()
		if f.taken.Kind != operator.KindTensor || f.given.Kind != operator.KindTensor || f.taken.DType != f.given.DType {
			return nil, fmt.Errorf("feedback: output %q is %v and input %q is %v, want tensors of one dtype", output, f.given, input, f.taken)
		}
		feeds = append(feeds, f)
	}
	return feeds, nil
}

func (c *compiler) growInPlace(g *graph.Graph, feeds []feed) {
	if feeds == nil || c.Grow == nil {
		return
	}
	inputs := map[int]int{}
	for _, f := range feeds {
		inputs[f.output] = f.input
	}
	for output, axis := range c.Grow(g, inputs) {
		f := &feeds[slices.IndexFunc(feeds, func(f feed) bool { return f.output == output })]
		f.grows, f.axis = true, axis
		f.appender = reflect.TypeOf(g.Outputs[output].Producer.Op)
	}
}

// firstDims returns the dims of the zeros that a fed input starts with. A dim that is no number
// is taken from another input or from the output; or else is 0 if runs make it longer, and 1 if not.
func (f *feed) firstDims(symbols map[string]int) []int {
	dims := make([]int, len(f.taken.Shape))
	for i, d := range f.taken.Shape {
		size, known := d.Eval(func(name string) (int, bool) {
			size, ok := symbols[name]
			return size, ok
		})
		next := d
		if f.given.Rank() == len(dims) {
			next = f.given.Shape[i]
		}
		switch given, fixed := next.Int(); {
		case known:
			dims[i] = size
		case fixed:
			dims[i] = given
		case f.grows && i == f.axis, next.Sub(d).NonNegative() && !next.Same(d):
			dims[i] = 0
		default:
			dims[i] = 1
		}
	}
	return dims
}

// toFront copies a cache, as the model has it, so that the axis along which it grows comes first.
func (f *feed) toFront(t *tensor.Tensor) *tensor.Tensor { return swapAxes(t, f.axis, f.axis+1) }

// fromFront undoes [feed.toFront].
func (f *feed) fromFront(t *tensor.Tensor) *tensor.Tensor { return swapAxes(t, 1, f.axis+1) }

// swapAxes copies t so that its axes from middle to end come before those up to middle.
func swapAxes(t *tensor.Tensor, middle, end int) *tensor.Tensor {
	d := t.Dims()
	moved := tensor.New(t.DType(), slices.Concat(d[middle:end], d[:middle], d[end:])...)
	rows, _ := tensor.Count(d[:middle])
	columns, _ := tensor.Count(d[middle:end])
	from, to := t.Bytes(), moved.Bytes()
	if len(from) == 0 {
		return moved // however large its other dims
	}
	size := len(from) / (rows * columns)
	for row := range rows {
		for column := range columns {
			copy(to[(column*rows+row)*size:][:size], from[(row*columns+column)*size:])
		}
	}
	return moved
}
