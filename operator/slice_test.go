package operator_test

import (
	"math"
	"testing"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// dimList describes an int64 vector whose elements are known as symbols.
func dimList(values ...tensor.Dim) operator.Info {
	info := operator.Tensor(tensor.Int64, tensor.Fixed(len(values)))
	info.Values = values
	return info
}

func TestSymbolicSliceAgreesWithEverySize(t *testing.T) {
	n, m := tensor.Symbol("n"), tensor.Symbol("m")
	bounds := append(tensor.ShapeOf(0, 1, 3, -1, -3, math.MaxInt, math.MinInt, math.MaxInt32), n, m, m.Add(tensor.Fixed(1)))
	length := func(size, start, end tensor.Dim, step int) tensor.Dim {
		out, err := operator.Infer(operator.Slice{}, []operator.Info{operator.Tensor(tensor.Float32, size), dimList(start), dimList(end), {}, dimList(tensor.Fixed(step))})
		if err != nil {
			t.Fatal(err)
		}
		return out[0].Shape[0]
	}
	for _, start := range bounds {
		for _, end := range bounds {
			for _, step := range []int{1, 2, -1, -3} {
				symbolic := length(n, start, end, step)
				for sizes := range 25 {
					at := func(d tensor.Dim) tensor.Dim {
						if value, ok := d.Eval(func(name string) (int, bool) { return map[string]int{"n": sizes / 5, "m": sizes % 5}[name], true }); ok {
							return tensor.Fixed(value)
						}
						return tensor.Unknown()
					}
					if want := length(at(n), at(start), at(end), step); !at(symbolic).Same(want) {
						t.Fatalf("[%v:%v:%d] of n has %v elements, which for n=%v and m=%v is not %v", start, end, step, symbolic, at(n), at(m), want)
					}
				}
			}
		}
	}
}

func TestMovementKeepsSymbols(t *testing.T) {
	b, s, fixed := tensor.Symbol("b"), tensor.Symbol("s"), tensor.Fixed
	x := operator.Tensor(tensor.Float32, b, s, fixed(6))
	for _, c := range []struct {
		op   operator.Operator
		in   []operator.Info
		want string
	}{
		{operator.Reshape{}, []operator.Info{x, dimList(b, s, fixed(-1), fixed(2))}, "float32[b s 3 2]"},
		{operator.Reshape{}, []operator.Info{x, dimList(fixed(0), fixed(-1))}, "float32[b 6*s]"},
		{operator.Slice{}, []operator.Info{x, dimList(fixed(0)), dimList(fixed(math.MaxInt)), dimList(fixed(1))}, "float32[b s 6]"},
		{operator.Expand{}, []operator.Info{x, dimList(s, fixed(1), s, fixed(1))}, "float32[s b s 6]"},
		{operator.Add{}, []operator.Info{x, operator.Tensor(tensor.Float32, s.Min(fixed(512)), fixed(6))}, "float32[b s 6]"},
		{operator.Concat{Axis: 1}, []operator.Info{x, x}, "float32[b 2*s 6]"},
		{operator.Range{}, []operator.Info{dimList(b), dimList(b.Add(s)), dimList(fixed(1))}, "int64[s]"},
		{operator.ConstantOfShape{}, []operator.Info{dimList(s, b)}, "float32[s b]"},
		{operator.Squeeze{}, []operator.Info{x}, "float32[...]"},
	} {
		if out, err := operator.Infer(c.op, c.in); err != nil || out[0].String() != c.want {
			t.Errorf("%s gives %v, %v, want %s", operator.Name(c.op), out, err, c.want)
		}
	}
}
