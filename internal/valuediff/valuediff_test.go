package valuediff

import (
	"math"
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
		{"within both shares", floats(1001, 0.09, nan, inf), floats(1000, 0, nan, inf), ""},
		{"past the element's share", floats(1001.2), floats(1000), "element 0 is 1001.2, want 1000"},
		{"past the largest's share", floats(1000, 0.11), floats(1000, 0), "element 1 is 0.11"},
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
