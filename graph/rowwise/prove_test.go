package rowwise_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

type attrs = onnxtest.Attrs

// model is a graph whose input x is float32[n 4 4].
type model struct {
	*onnxtest.Builder
	x string
}

func (m model) ints(v ...int64) string { return m.Constant(tensor.Vector(v...)) }

func (m model) weight(dims ...int) string { return m.Constant(wave(1, dims...)) }

// rows is the vector [n].
func (m model) rows() string { return m.Op("Shape", attrs{"end": 1}, m.x) }

func (m model) dims(parts ...string) string { return m.Op("Concat", attrs{"axis": 0}, parts...) }

func (m model) permute(x string, perm ...int) string {
	return m.Op("Transpose", attrs{"perm": perm}, x)
}

func (m model) reshape(x string, dims ...int64) string {
	return m.Op("Reshape", nil, x, m.ints(dims...))
}

func (m model) count(limit string) string {
	return m.Op("Range", nil, m.Constant(tensor.Scalar[int64](0)), limit, m.Constant(tensor.Scalar[int64](1)))
}

// numbers is each row's number, as [n 1].
func (m model) numbers() string { return m.reshape(m.count(m.reshape(m.rows())), -1, 1) }

func (m model) zeros() string {
	return m.Op("Expand", nil, m.ints(0), m.dims(m.rows(), m.ints(1)))
}

// gatherFlat gives row i the elements of all x from i*stride on.
func (m model) gatherFlat(stride, count int64) string {
	starts := m.Op("Mul", nil, m.numbers(), m.ints(stride))
	return m.Op("Gather", nil, m.reshape(m.x, -1), m.Op("Add", nil, starts, m.count(m.Constant(tensor.Scalar(count)))))
}

func (m model) address(row, column string) string {
	return m.Op("GatherND", nil, m.x, m.Op("Concat", attrs{"axis": -1}, row, column))
}

func wave(phase int, dims ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, dims...)
	data, _ := tensor.Data[float32](t)
	for i := range data {
		data[i] = float32(math.Sin(float64(i*i+phase))) * float32(phase)
	}
	return t
}

var graphs = []struct {
	name    string
	refusal string // empty if rows are kept apart
	build   func(m model) string
}{
	{"a layer", "", func(m model) string {
		return m.Op("Relu", nil, m.Op("Add", nil, m.Op("MatMul", nil, m.x, m.weight(4, 3)), m.weight(3)))
	}},
	{"a weight for each place in the batch", "may mix", func(m model) string { return m.Op("Add", nil, m.x, m.weight(4, 1, 1)) }},
	{"softmax in a row", "", func(m model) string { return m.Op("Softmax", nil, m.x) }},
	{"softmax over rows", "(Softmax)", func(m model) string { return m.Op("Softmax", attrs{"axis": -3}, m.x) }},
	{"softmax over rows that have moved", "(Softmax)", func(m model) string {
		return m.permute(m.Op("Softmax", nil, m.permute(m.x, 2, 1, 0)), 2, 1, 0)
	}},
	{"less a row's mean", "", func(m model) string { return m.Op("Sub", nil, m.x, m.Op("ReduceMean", nil, m.x, m.ints(1, 2))) }},
	{"less the batch's mean", "(ReduceMean)", func(m model) string { return m.Op("Sub", nil, m.x, m.Op("ReduceMean", nil, m.x, m.ints(0))) }},
	{"normalising a row", "", func(m model) string { return m.Op("LayerNormalization", attrs{"axis": 1}, m.x, m.weight(4, 4)) }},
	{"normalising the batch", "(LayerNormalization)", func(m model) string { return m.Op("LayerNormalization", attrs{"axis": 0}, m.x, m.weight(1)) }},
	{"a running sum in a row", "", func(m model) string { return m.Op("CumSum", nil, m.x, m.Constant(tensor.Scalar[int64](1))) }},
	{"a running sum of rows", "(CumSum)", func(m model) string { return m.Op("CumSum", nil, m.x, m.Constant(tensor.Scalar[int64](0))) }},
	{"quantising by the batch's range", "(DynamicQuantizeLinear)", func(m model) string { return m.OpN(3, "DynamicQuantizeLinear", nil, m.x)[0] }},
	{"quantising by a fixed range", "", func(m model) string { return m.Op("QuantizeLinear", nil, m.x, m.Constant(tensor.Scalar[float32](0.5))) }},
	{"a row reversed", "", func(m model) string {
		return m.Op("Slice", nil, m.x, m.ints(-1), m.ints(math.MinInt64), m.ints(1), m.ints(-1))
	}},
	{"the batch reversed", "(Slice)", func(m model) string {
		return m.Op("Slice", nil, m.x, m.ints(-1), m.ints(math.MinInt64), m.ints(0), m.ints(-1))
	}},
	{"a slice as long as the batch", "(Slice)", func(m model) string { return m.Op("Slice", nil, m.x, m.ints(0), m.rows(), m.ints(1)) }},
	{"a row shifted", "", func(m model) string { return m.Op("Pad", nil, m.x, m.ints(0, 1, 0, 0, -1, 0)) }},
	{"the batch shifted", "(Pad)", func(m model) string { return m.Op("Pad", nil, m.x, m.ints(1, 0, 0, -1, 0, 0)) }},
	{"rows folded into an axis and out again", "", func(m model) string {
		return m.Op("Reshape", nil, m.Op("Softmax", nil, m.reshape(m.x, -1, 2)), m.dims(m.rows(), m.ints(16)))
	}},
	{"rows interleaved for a layer", "", func(m model) string {
		y := m.Op("Gemm", nil, m.reshape(m.permute(m.x, 1, 0, 2), -1, 4), m.weight(4, 3), m.weight(3))
		return m.permute(m.reshape(y, 4, -1, 3), 1, 0, 2)
	}},
	{"rows left interleaved", "(Reshape)", func(m model) string { return m.reshape(m.reshape(m.permute(m.x, 1, 0, 2), -1, 4), -1, 16) }},
	{"a reshape that shuffles rows", "(Reshape)", func(m model) string { return m.permute(m.reshape(m.x, 16, -1), 1, 0) }},
	{"the batch twice", "(Concat)", func(m model) string { return m.reshape(m.Op("Concat", attrs{"axis": 0}, m.x, m.x), -1, 32) }},
	{"the batch tiled", "(Tile)", func(m model) string { return m.reshape(m.Op("Tile", nil, m.x, m.ints(2, 1, 1)), -1, 32) }},
	{"a class token", "", func(m model) string {
		return m.Op("Concat", attrs{"axis": 1}, m.Op("Expand", nil, m.weight(1, 1, 4), m.dims(m.rows(), m.ints(1, 1))), m.x)
	}},
	{"divided by the number of rows", "(Cast)", func(m model) string { return m.Op("Div", nil, m.x, m.Op("Cast", attrs{"to": 1}, m.rows())) }},
	{"attention in a row", "", func(m model) string { return m.Op("MatMul", nil, m.x, m.permute(m.x, 0, 2, 1)) }},
	{"attention between rows", "(MatMul)", func(m model) string {
		x := m.reshape(m.x, -1, 16)
		return m.Op("MatMul", nil, m.Op("MatMul", nil, x, m.permute(x, 1, 0)), x)
	}},
	{"picking columns", "", func(m model) string { return m.Op("Gather", attrs{"axis": 2}, m.x, m.ints(3, 0)) }},
	{"an embedding", "", func(m model) string {
		return m.Op("Gather", nil, m.weight(4, 2), m.Op("ArgMax", attrs{"axis": 1}, m.x))
	}},
	{"a class by its index, as scikit-learn's converter finds it", "", func(m model) string {
		best := m.Op("ArgMax", attrs{"axis": 1}, m.reshape(m.x, -1, 16))
		return m.reshape(m.Op("ai.onnx.ml.ArrayFeatureExtractor", nil, m.weight(16), best), -1)
	}},
	{"picking rows", "(Gather)", func(m model) string { return m.Op("Gather", nil, m.x, m.Op("ArgMax", attrs{"axis": 1}, m.x)) }},
	{"a row gathering its own elements", "", func(m model) string { return m.gatherFlat(16, 4) }},
	{"a row gathering the first's elements", "(Gather)", func(m model) string { return m.gatherFlat(0, 4) }},
	{"a row gathering the next's elements", "(Gather)", func(m model) string { return m.gatherFlat(16, 17) }},
	{"a row addressing itself", "", func(m model) string { return m.address(m.numbers(), m.zeros()) }},
	{"a row addressing the first", "(Concat)", func(m model) string { return m.address(m.zeros(), m.numbers()) }},
	{"a row's number", `output "y"`, func(m model) string { return m.numbers() }},
	{"a row's number as a float", "(Cast)", func(m model) string { return m.Op("Cast", attrs{"to": 1}, m.numbers()) }},
	{"convolving and pooling", "", func(m model) string {
		return m.Op("MaxPool", attrs{"kernel_shape": []int{2}}, m.Op("Conv", nil, m.x, m.weight(2, 4, 2)))
	}},
	{"pooling's indices", "(MaxPool)", func(m model) string { return m.OpN(2, "MaxPool", attrs{"kernel_shape": []int{2}}, m.x)[1] }},
	{"a recurrence in a row", "", func(m model) string {
		y := m.Op("LSTM", attrs{"hidden_size": 2}, m.permute(m.x, 1, 0, 2), m.weight(1, 8, 4), m.weight(1, 8, 2))
		return m.permute(y, 2, 0, 1, 3)
	}},
	{"a recurrence over rows", "(LSTM)", func(m model) string {
		return m.Op("LSTM", attrs{"hidden_size": 2}, m.x, m.weight(1, 8, 4), m.weight(1, 8, 2))
	}},
	{"one random draw for all", "(RandomUniform)", func(m model) string { return m.Op("Add", nil, m.x, m.Op("RandomUniform", attrs{"shape": []int{4}})) }},
	{"rows on another axis", `output "y"`, func(m model) string { return m.permute(m.x, 1, 0, 2) }},
	{"several rows for one", `output "y"`, func(m model) string { return m.reshape(m.x, -1, 4) }},
}

func TestProof(t *testing.T) {
	for _, c := range graphs {
		t.Run(c.name, func(t *testing.T) {
			m := model{Builder: onnxtest.New(21)}
			m.x = m.Input("x", tensor.Float32, "n", 4, 4)
			m.Output("y", c.build(m))
			opened, alone, err := batch.Open(func(options ...tenon.Option) (*tenon.Model, error) {
				return tenon.OpenBytes(m.Bytes(), options...)
			}, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer opened.Close()
			if (alone == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(alone), c.refusal) {
				t.Fatalf("the refusal is %v, want %q", alone, c.refusal)
			}
			if alone != nil {
				return
			}
			if err := sameTogether(t.Context(), opened, waves); err != nil {
				t.Error(err)
			}
		})
	}
}

// sameTogether compares one run of the requests with a run of each.
func sameTogether(ctx context.Context, m *tenon.Model, requests []tenon.Values) error {
	runs := 0
	results := batch.Run(ctx, func(ctx context.Context, in tenon.Values) (tenon.Values, error) {
		runs++
		return m.Run(ctx, in)
	}, requests)
	for i, together := range results {
		alone, err := m.Run(ctx, requests[i])
		if err := errors.Join(err, together.Err); err != nil {
			return err
		}
		for name, want := range alone {
			if err := valuediff.Compare(together.Out[name], want, valuediff.Elementwise); err != nil {
				return fmt.Errorf("output %q of request %d differs in a batch: %w", name, i, err)
			}
		}
	}
	if runs != 1 {
		return fmt.Errorf("the batch took %d runs, want 1", runs)
	}
	return nil
}

var waves = []tenon.Values{{"x": wave(1, 1, 4, 4)}, {"x": wave(2, 2, 4, 4)}, {"x": wave(3, 1, 4, 4)}}

func TestFixedFirstDimIsRefused(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Relu", nil, b.Input("x", tensor.Float32, 1, 4)))
	_, err := tenon.OpenBytes(b.Bytes(), tenon.Batchable())
	if want := `requests cannot be batched: input "x" is float32[1 4], want a tensor whose first dim may vary`; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
