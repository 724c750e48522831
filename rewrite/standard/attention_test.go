package standard_test

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite/attend"
	"github.com/tenon/tenon/tensor"
)

// transformer writes layers as exporters do, on x of [batch, sequence, 32], which has 4 heads of 8.
type transformer struct {
	attend.Builder
	x    *graph.Value
	seen *graph.Value // bool[batch 1 sequence sequence]; the first query sees nothing
	past *graph.Value // [batch 2 past 8]
	seed uint64
}

func (s *transformer) weight(dims ...int) *graph.Value {
	s.seed++
	return s.Constant(testkit.Random(s.seed, dims...))
}

func (s *transformer) number(x float64) *graph.Value { return s.Scalar(tensor.Float32, x) }

func (s *transformer) mul(a, b *graph.Value) *graph.Value { return s.Apply(operator.Mul{}, a, b) }

func (s *transformer) matMul(a, b *graph.Value) *graph.Value { return s.Apply(operator.MatMul{}, a, b) }

func (s *transformer) transpose(v *graph.Value, perm ...int) *graph.Value {
	return s.Apply(operator.Transpose{Perm: perm}, v)
}

func (s *transformer) heads(count int) *graph.Value {
	return s.SplitHeads(s.matMul(s.mul(s.x, s.number(0.25)), s.weight(32, 8*count)), count)
}

func (s *transformer) scores(q, k *graph.Value) *graph.Value {
	return s.matMul(q, s.transpose(k, 0, 1, 3, 2))
}

func (s *transformer) softmax(v *graph.Value) *graph.Value {
	return s.Apply(operator.Softmax{Axis: -1}, v)
}

// attention returns plain attention whose scores go through change.
func (s *transformer) attention(change func(scores *graph.Value) *graph.Value) *graph.Value {
	return s.JoinHeads(s.matMul(s.softmax(change(s.scores(s.heads(4), s.heads(4)))), s.heads(4)))
}

func (s *transformer) repeat(v *graph.Value, axis int) *graph.Value {
	shape := []int{1, 1, 1, 1, 1}
	shape[axis] = 2
	spread := s.Apply(operator.Expand{}, s.Unsqueeze(v, axis), s.IntVector(shape...))
	return s.Reshape(spread, 0, 4, -1, 8)
}

func (s *transformer) rotate(v, cos, sin *graph.Value, order ...int) *graph.Value {
	halves := []*graph.Value{s.Slice(v, 3, 0, 4), s.Slice(v, -1, 4, math.MaxInt)}
	turned := s.Apply(operator.Concat{Axis: -1}, s.Apply(operator.Neg{}, halves[order[0]]), halves[order[1]])
	return s.Sum(s.mul(v, cos), s.mul(turned, sin))
}

func (s *transformer) mean(v *graph.Value, axis int) *graph.Value {
	return s.Apply(operator.ReduceMean{KeepDims: true}, v, s.IntVector(axis))
}

func (s *transformer) deviation(v *graph.Value, axis int) *graph.Value {
	return s.Apply(operator.Sqrt{}, s.Sum(s.mean(s.Apply(operator.Pow{}, v, s.number(2)), axis), s.number(0.01)))
}

var transformerCases = []struct {
	name     string
	build    func(s *transformer) *graph.Value
	has, not string // operators of the plan
}{
	{"scale and mask on the scores", func(s *transformer) *graph.Value {
		return s.attention(func(v *graph.Value) *graph.Value {
			return s.Sum(s.Apply(operator.Div{}, v, s.number(3)), s.Mask(s.seen, tensor.Float32, -math.MaxFloat32))
		})
	}, "Attention", "Transpose Reshape Softmax Div"},
	{"a mask before the scale, and no guard against NaN", func(s *transformer) *graph.Value {
		return s.attention(func(v *graph.Value) *graph.Value {
			return s.mul(s.Sum(s.Sum(s.weight(4, 1, 1), v), s.Mask(s.seen, tensor.Float32, math.Inf(-1))), s.number(0.5))
		})
	}, "Attention", "Softmax"},
	{"scores replaced", func(s *transformer) *graph.Value {
		return s.attention(func(v *graph.Value) *graph.Value {
			return s.Apply(operator.Where{}, s.Apply(operator.Not{}, s.seen), s.number(-1e9), v)
		})
	}, "Attention", "Softmax"},
	{"scores replaced by a number within their range", func(s *transformer) *graph.Value {
		return s.attention(func(v *graph.Value) *graph.Value { return s.Apply(operator.Where{}, s.seen, v, s.number(-2)) })
	}, "Attention", "Softmax"},
	{"scores replaced by 0, which a mask cannot say", func(s *transformer) *graph.Value {
		return s.attention(func(v *graph.Value) *graph.Value { return s.Apply(operator.Where{}, s.seen, v, s.number(0)) })
	}, "Softmax", "Attention"},
	{"a soft cap", func(s *transformer) *graph.Value {
		return s.attention(func(v *graph.Value) *graph.Value {
			return s.mul(s.Apply(operator.Tanh{}, s.mul(v, s.number(0.2))), s.number(3))
		})
	}, "Attention", "Tanh"},
	{"scale on q and k, and a guard against NaN", func(s *transformer) *graph.Value {
		scores := s.scores(s.mul(s.heads(4), s.number(0.6)), s.mul(s.heads(4), s.number(-0.6)))
		weights := s.softmax(s.Sum(scores, s.Mask(s.seen, tensor.Float32, math.Inf(-1))))
		return s.JoinHeads(s.matMul(s.Apply(operator.Where{}, s.Apply(operator.IsNaN{}, weights), s.number(0), weights), s.heads(4)))
	}, "Attention", "Transpose IsNaN"},
	{"weights that are an output", func(s *transformer) *graph.Value {
		weights := s.softmax(s.scores(s.heads(4), s.heads(4)))
		s.Output(weights)
		return s.matMul(weights, s.heads(4))
	}, "Softmax", "Attention"},
	{"a softmax over queries", func(s *transformer) *graph.Value {
		return s.matMul(s.Apply(operator.Softmax{Axis: 2}, s.scores(s.heads(4), s.heads(4))), s.heads(4))
	}, "Softmax", "Attention"},
	{"heads folded into the batch", func(s *transformer) *graph.Value {
		fold := func(v *graph.Value) *graph.Value {
			return s.Apply(operator.Squeeze{}, s.Reshape(v, 1, -1, 0, 0), s.IntVector(0))
		}
		unfold := func(v *graph.Value) *graph.Value { return s.Reshape(s.Unsqueeze(v, 0), -1, 4, 0, 0) }
		scores := unfold(s.matMul(fold(s.heads(4)), s.transpose(fold(s.heads(4)), 0, 2, 1)))
		weights := s.softmax(fold(s.Sum(scores, s.Mask(s.seen, tensor.Float32, -3))))
		return s.JoinHeads(unfold(s.matMul(weights, fold(s.heads(4)))))
	}, "Attention", "Transpose Softmax"},
	{"a mask for each window of an image", func(s *transformer) *graph.Value {
		return s.attention(func(v *graph.Value) *graph.Value {
			windows := s.Reshape(s.Unsqueeze(v, 0), -1, 2, 0, 0, 0)
			masked := s.Sum(windows, s.weight(1, 2, 1, 9, 9))
			return s.Apply(operator.Squeeze{}, s.Reshape(masked, 1, -1, 0, 0, 0), s.IntVector(0))
		})
	}, "Attention", "Softmax"},
	{"one product for q, k and v, with the sequence first", func(s *transformer) *graph.Value {
		packed := s.Reshape(s.matMul(s.transpose(s.x, 1, 0, 2), s.mul(s.weight(32, 96), s.number(0.2))), 0, 0, 3, 4, 8)
		part := func(i float64) *graph.Value {
			return s.Apply(operator.Gather{}, s.transpose(packed, 2, 1, 3, 0, 4), s.Scalar(tensor.Int64, i))
		}
		y := s.transpose(s.matMul(s.softmax(s.scores(part(0), part(1))), part(2)), 2, 0, 1, 3)
		return s.transpose(s.matMul(s.Reshape(y, 0, 0, 32), s.weight(32, 5)), 1, 0, 2)
	}, "SlicedAttention", "Transpose Gather Slice"},
	{"a decoder with a cache, grouped heads and rotary embedding", func(s *transformer) *graph.Value {
		angles := s.Unsqueeze(s.Slice(s.x, 2, 0, 8), 1)
		cos, sin := s.Apply(operator.Cos{}, angles), s.Apply(operator.Sin{}, angles)
		k := s.Apply(operator.Concat{Axis: -2}, s.past, s.rotate(s.heads(2), cos, sin, 1, 0))
		v := s.Apply(operator.Concat{Axis: 2}, s.past, s.heads(2))
		s.Output(k, v)
		return s.JoinHeads(s.matMul(s.softmax(s.scores(s.rotate(s.heads(4), cos, sin, 1, 0), s.repeat(k, 2))), s.repeat(v, 2)))
	}, "Attention RotaryEmbedding", "Transpose Concat Expand"},
	{"heads that are tiled, not grouped", func(s *transformer) *graph.Value {
		return s.matMul(s.softmax(s.scores(s.heads(4), s.repeat(s.heads(2), 1))), s.repeat(s.heads(2), 2))
	}, "Attention Expand", "Softmax"},
	{"halves that are not swapped", func(s *transformer) *graph.Value {
		return s.rotate(s.heads(4), s.weight(8), s.weight(8), 0, 1)
	}, "Neg", "RotaryEmbedding"},
	{"rotary embedding before the heads move", func(s *transformer) *graph.Value {
		return s.rotate(s.Reshape(s.x, 0, 0, 4, 8), s.weight(9, 1, 8), s.weight(9, 1, 8), 1, 0)
	}, "RotaryEmbedding", "Neg"},
	{"LayerNorm of a sum that is needed again", func(s *transformer) *graph.Value {
		sum := s.Sum(s.x, s.Apply(operator.Sin{}, s.x))
		centered := s.Apply(operator.Sub{}, sum, s.mean(sum, -1))
		s.Output(sum)
		return s.Sum(s.weight(1, 32), s.mul(s.Apply(operator.Div{}, centered, s.deviation(centered, 2)), s.weight(32)))
	}, "LayerNorm", "Add Mul Sub"},
	{"LayerNorm by moments", func(s *transformer) *graph.Value {
		mean := s.Apply(operator.GlobalAveragePool{}, s.x)
		factor := s.mul(s.Apply(operator.Reciprocal{}, s.deviation(s.Apply(operator.Sub{}, s.x, mean), -1)), s.weight(32))
		return s.Sum(s.mul(s.x, factor), s.Apply(operator.Sub{}, s.weight(32), s.mul(mean, factor)))
	}, "LayerNorm", "Add Mul Sub Chain"},
	{"RMSNorm with a bias before its scale", func(s *transformer) *graph.Value {
		return s.mul(s.Sum(s.mul(s.x, s.Apply(operator.Div{}, s.number(1), s.deviation(s.x, -1))), s.weight(32)), s.weight(32))
	}, "RMSNorm", "Sqrt"},
	{"a mean over another axis than the deviation", func(s *transformer) *graph.Value {
		centered := s.Apply(operator.Sub{}, s.x, s.mean(s.x, 1))
		return s.Apply(operator.Div{}, centered, s.deviation(centered, -1))
	}, "RMSNorm", "LayerNorm"},
}

func TestTransformerFusions(t *testing.T) {
	seen := make([]bool, 2*9*9)
	for i := range seen {
		seen[i] = i >= 9 && i%9 <= i/9%9
	}
	inputs := testkit.Values(testkit.Random(100, 2, 9, 32), tensor.Of(seen, 2, 1, 9, 9), testkit.Random(101, 2, 2, 3, 8))
	for _, c := range transformerCases {
		for i, d := range []tensor.Shape{tensor.ShapeOf(2, 9, 3), {tensor.Symbol("batch"), tensor.Symbol("sequence"), tensor.Symbol("past")}} {
			t.Run(c.name+"/"+strconv.Itoa(i), func(t *testing.T) {
				plan := testkit.SameRewritten(t, func(b *graph.Builder) {
					b.Output(c.build(&transformer{
						Builder: attend.Builder{Builder: b},
						x:       b.Input("0", operator.Tensor(tensor.Float32, d[0], d[1], tensor.Fixed(32))),
						seen:    b.Input("1", operator.Tensor(tensor.Bool, d[0], tensor.Fixed(1), d[1], d[1])),
						past:    b.Input("2", operator.Tensor(tensor.Float32, d[0], tensor.Fixed(2), d[2], tensor.Fixed(8))),
					}))
				}, inputs...)
				for _, op := range strings.Fields(c.has + " " + c.not) {
					if want := slices.Contains(strings.Fields(c.has), op); slices.Contains(plan, op) != want {
						t.Errorf("the plan is %v; want %s in it: %v", plan, op, want)
					}
				}
			})
		}
	}
}

func TestRowsAreChosenEarly(t *testing.T) {
	choices := map[string]func(s *transformer, y *graph.Value) *graph.Value{
		"Gather": func(s *transformer, y *graph.Value) *graph.Value {
			return s.Apply(operator.Gather{Axis: 1}, y, s.Scalar(tensor.Int64, -2))
		},
		"Slice": func(s *transformer, y *graph.Value) *graph.Value { return s.Slice(y, -2, 3, 5) },
	}
	for name, choose := range choices {
		plan := testkit.SameRewritten(t, func(b *graph.Builder) {
			s := &transformer{Builder: attend.Builder{Builder: b}, x: b.Input("0", operator.Tensor(tensor.Float32, tensor.ShapeOf(2, 9, 32)...))}
			y := s.Sum(s.x, s.attention(func(v *graph.Value) *graph.Value { return s.Sum(v, s.weight(4, 9, 9)) }))
			wide := s.Apply(operator.Gelu{}, s.matMul(s.Apply(operator.LayerNorm{Axis: -1}, y), s.weight(32, 40)))
			b.Output(choose(s, s.Sum(y, s.matMul(wide, s.weight(40, 32)))))
		}, testkit.Random(100, 2, 9, 32))
		if at := slices.Index(plan, "LayerNorm"); slices.Contains(plan[at:], name) || slices.Index(plan, name) > slices.Index(plan, "Attention") {
			t.Errorf("the plan is %v, want %s before the attention and not after the norm", plan, name)
		}
	}
}
