package jsonvalue

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var (
	anyFloats = operator.Unranked(tensor.Float32)
	open      = tensor.Symbol("n")
)

// again reads text and writes it, or gives the error.
func again(text string, want operator.Info) string {
	parsed, err := Parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	value, err := Read(parsed, want)
	if err != nil {
		return err.Error()
	}
	return string(Append(nil, value))
}

func TestValuesComeBackAsTheyWent(t *testing.T) {
	for text, want := range map[string]operator.Info{
		`[[0.1,1e+30],["NaN","-Infinity"]]`: anyFloats,
		`3.5`:                               operator.Tensor(tensor.Float16),
		`[[],[]]`:                           anyFloats,
		`[9223372036854775807,-9223372036854775808]`: operator.Unranked(tensor.Int64),
		`[18446744073709551615]`:                     operator.Unranked(tensor.Uint64),
		`[-8,7]`:                                     operator.Unranked(tensor.Int4),
		`[true,false]`:                               operator.Unranked(tensor.Bool),
		`["a\"\n","","é"]`:                           operator.Unranked(tensor.String),
		`[[1],[2,3]]`:                                operator.SequenceOf(anyFloats),
		`[{"7":0.5,"2":1}]`:                          operator.SequenceOf(operator.MapOf(tensor.Int64, anyFloats)),
		`null`:                                       operator.OptionalOf(anyFloats),
	} {
		if got := again(text, want); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
}

func TestBareNumbersAreReadAsPythonWritesThem(t *testing.T) {
	const want = `{"a NaN\" inf":"NaN","b":"Infinity","c":"-Infinity","d":"NaN"}`
	if got := again(`{"a NaN\" inf": NaN, "b": Infinity, "c": -Infinity, "d": nan}`, operator.MapOf(tensor.String, anyFloats)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAxesMayBeLeftOut(t *testing.T) {
	for _, c := range []struct {
		text  string
		shape tensor.Shape
		want  string
	}{
		{"[1,2,3]", tensor.Shape{open, tensor.Unknown()}, "[[1,2,3]]"},
		{"[1,2,null]", tensor.Shape{open, tensor.Fixed(1)}, `[[1],[2],["NaN"]]`},
		{"[1,2,3,4]", tensor.ShapeOf(1, 2, 2), "[[[1,2],[3,4]]]"},
		{"[1,2,3]", tensor.Shape{open, tensor.Fixed(2)}, "[1,2,3]"},
		{"[[1,2,3],[4,5,6]]", tensor.ShapeOf(1, 3, 2), "[[1,2,3],[4,5,6]]"},
	} {
		if got := again(c.text, operator.Tensor(tensor.Float32, c.shape...)); got != c.want {
			t.Errorf("%s as %v: got %s, want %s", c.text, c.shape, got, c.want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct {
		text string
		info operator.Info
		want string
	}{
		{"[[1,2],[3]]", anyFloats, "the array at [1] has 1 elements, want 2"},
		{"[[1],2]", anyFloats, "at [1]: got 2, want an array"},
		{"[1,[2]]", anyFloats, "at [1]: got [, want float32"},
		{"[[],[1]]", anyFloats, "has 1 elements, want 0"},
		{"[[],[[]]]", anyFloats, "has 1 elements, want 0"},
		{`[{"a":1}]`, anyFloats, "got an object"},
		{"[1,\n2,\n]", anyFloats, "line 3"},
		{`["a", NaN]`, operator.Unranked(tensor.String), "at [1]: got nan, want string"},
		{"[NaN]", operator.Unranked(tensor.Int64), "want a whole number"},
		{"[NaN,\nNaNa]", anyFloats, "line 2"},
		{"[1e39]", anyFloats, "too large for float32"},
		{"[70000]", operator.Unranked(tensor.Float16), "too large for float16"},
		{"[3.4e38]", operator.Unranked(tensor.BFloat16), "too large for bfloat16"},
		{"[-129]", operator.Unranked(tensor.Int8), "fits int8"},
		{"[256]", operator.Unranked(tensor.Uint8), "fits uint8"},
		{"[-1]", operator.Unranked(tensor.Uint8), "fits uint8"},
		{"[8]", operator.Unranked(tensor.Int4), "fits int4"},
		{"[2]", operator.Unranked(tensor.Bool), "fits bool"},
		{"[null]", operator.Unranked(tensor.Int64), "got null, want int64"},
		{"[1]", operator.Unranked(tensor.String), "got 1, want string"},
		{`{"a":1,"a":2}`, operator.MapOf(tensor.String, anyFloats), `has "a" twice`},
	} {
		if got := again(c.text, c.info); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.text, got, c.want)
		}
	}
}
