package valuediff

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/tensor"
)

func TestCompare(t *testing.T) {
	floats, inf, nan := tensor.Vector[float64], math.Inf(1), math.NaN()
	list := func(items ...tensor.Value) tensor.Value { return tensor.Sequence{Items: items} }
	for _, c := range []struct {
		name      string
		got, want tensor.Value
		fault     string
	}{
		{"within both shares", floats(10.01, 0.0009, nan, inf), floats(10, 0, nan, inf), ""},
		{"past the element's share", floats(1001.2), floats(1000), "element 0 is 1001.2, want 1000"},
		{"past the largest's share", floats(10, 0.0011), floats(10, 0), "element 1 is 0.0011"},
		{"infinity widens nothing", floats(inf, 2), floats(inf, 1), "1 of 2"},
		{"a number is not infinity", floats(1), floats(inf), "want +Inf"},
		{"NaN is not a number", floats(nan), floats(1), "is NaN"},
		{"8-bit floats are exact", tensor.Vector[tensor.F8E5M2](1), tensor.Vector[tensor.F8E5M2](2), "1 of 1"},
		{"large integers are exact", tensor.Vector[int64](1 << 60), tensor.Vector[int64](1<<60 + 1), "1 of 1"},
		{"dims", tensor.Scalar(1.0), floats(1), "got float64[], want float64[1]"},
		{"dtypes", tensor.Vector[float32](1), floats(1), "got float32[1]"},
		{"a missing output", nil, floats(1), "want float64[1]"},
		{"lengths", list(), list(floats(1)), "sequence of 0"},
		{"items", list(floats(1), floats(2)), list(floats(1), floats(3)), "item 1: "},
		{"optionals", tensor.Optional{Value: floats(1)}, tensor.Optional{}, "got float64[1]"},
		{"keys in another order", tensor.Map{Keys: tensor.Vector("b", "a"), Values: floats(2, 1)}, tensor.NewMap(map[string]float64{"a": 1, "b": 2}), ""},
		{"other keys", tensor.NewMap(map[string]float64{"a": 1}), tensor.NewMap(map[string]float64{"b": 1}), `lacks the key "b"`},
	} {
		err := Compare(c.got, c.want, Elementwise)
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.fault)
		}
	}
}

func TestAMaskWidensNothing(t *testing.T) {
	shifted := make([]float64, 1000) // scores with a mask added to them
	for i := range shifted {
		shifted[i] = -1e4 + float64(i)/100
	}
	for name, masks := range map[string][]float64{
		"one": {-1e9}, "a small one": {-100}, "positive": {1e9}, "the least float": {-math.MaxFloat64}, "infinite": {math.Inf(-1)},
		"most of the tensor": slices.Repeat([]float64{-1e9}, 1000), "added to scores": shifted,
		"added to itself": {-1e9, -2e9, -3e9}, "of many sizes": {-1e4, -1e9, -1e30}, "outliers": {1e9, 3e8, 1e8, 2e7, 5e6},
	} {
		for _, tolerance := range []Tolerance{Elementwise, RelativeL2(1e-3)} {
			for _, c := range []struct {
				got, want []float64
				agree     bool
			}{
				{[]float64{1.001, 2, 3}, []float64{1, 2, 3}, true},
				{[]float64{1.005, 2, 3}, []float64{1, 2, 3}, false},
				{[]float64{5000, -7000, 0}, []float64{1, 2, 3}, false},
				{[]float64{0, 0}, []float64{0, 0}, true},
				{[]float64{0, 0.001}, []float64{0, 0}, false},
			} {
				if err := tolerance(tensor.Float64, slices.Concat(masks, c.got), slices.Concat(masks, c.want)); (err == nil) != c.agree {
					t.Errorf("%s: %v for %v gave %v", name, c.got, c.want, err)
				}
			}
		}
	}
}

func TestASumThatCancelsIsJudgedByItsNeighbours(t *testing.T) {
	var sums []float64
	for i := 1; i <= 100; i++ {
		sums = append(sums, 1000*float64(i))
	}
	if err := Elementwise(tensor.Float32, slices.Concat(sums, []float64{0.01, 0.51}), slices.Concat(sums, []float64{0, 0.5})); err != nil {
		t.Error(err)
	}
}
