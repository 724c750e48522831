package attention_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/gemm/gemmtest"
	"github.com/tenon/tenon/backend/cpu/internal/kernel/attention"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var (
	f32, values = testkit.F32, testkit.Values
	hidden, nan = float32(math.Inf(-1)), float32(math.NaN())
)

func TestAttention(t *testing.T) {
	one := operator.Attention{Heads: 1, KVHeads: 1}
	zeros, two := f32(1, 2, 1).Of(0, 0), f32(1, 2, 1).Of(2, 6)
	testkit.Run(t, []testkit.Case{
		{Name: "weights follow the scores", Op: one,
			In: values(f32(1, 1, 1).Of(float32(math.Log(3))), f32(1, 2, 1).Of(0, 1), two), Want: values(f32(1, 1, 1).Of(5))},
		{Name: "a causal query sees the past and itself", Op: operator.Attention{Heads: 1, KVHeads: 1, Causal: true},
			In:   values(zeros, zeros, two, nil, f32(1, 1, 1, 1).Of(9), f32(1, 1, 1, 1).Of(1)),
			Want: values(f32(1, 2, 1).Of(1.5, 3), f32(1, 1, 3, 1).Of(9, 0, 0), f32(1, 1, 3, 1).Of(1, 2, 6))},
		{Name: "consecutive heads share one of v", Op: operator.Attention{Heads: 4, KVHeads: 2},
			In: values(f32(1, 1, 4).Of(1, 2, 3, 4), f32(1, 1, 2).Of(1, 1), f32(1, 1, 2).Of(7, 8)), Want: values(f32(1, 1, 4).Of(7, 7, 8, 8))},
		{Name: "a query that sees nothing gets zeros", Op: one,
			In: values(zeros, zeros, two, f32(2, 2).Of(hidden, hidden, hidden, 0)), Want: values(f32(1, 2, 1).Of(0, 6))},
		{Name: "or NaN", Op: operator.Attention{Heads: 1, KVHeads: 1, MaskedIsNaN: true},
			In: values(zeros, zeros, two, f32(2, 1).Of(hidden, 0)), Want: values(f32(1, 2, 1).Of(nan, 4))},
		{Name: "a finite mask on every key hides none", Op: one,
			In: values(two, two, two, f32(2).Of(-math.MaxFloat32, -math.MaxFloat32)), Want: values(f32(1, 2, 1).Of(4, 4))},
		{Name: "NaN in a key spreads", Op: one,
			In: values(testkit.Random(1, 1, 5, 1), f32(1, 2, 1).Of(nan, 1), two), Want: values(f32(1, 5, 1).Of(nan, nan, nan, nan, nan))},
		{Name: "no keys", Op: one, In: values(two, f32(1, 0, 1).Of(), f32(1, 0, 1).Of()), Want: values(zeros)},
		{Name: "heads that do not divide", Op: operator.Attention{Heads: 2, KVHeads: 1}, In: values(two, two, two), Err: "2 heads stated"},
		{Name: "a mask that is too long", Op: one, In: values(two, two, two, f32(3).Of(0, 0, 0)), Err: "the mask is float32[3]"},
		{Name: "half a past", Op: one, In: values(two, two, two, nil, f32(1, 1, 1, 1).Of(0)), Err: "the past is"},
	})
}

func TestSinkAttention(t *testing.T) {
	op, log2 := operator.SinkAttention{Heads: 2, KVHeads: 1}, float32(math.Ln2)
	q, k, v := f32(1, 1, 2).Of(0, 0), f32(1, 2, 1).Of(0, 0), f32(1, 2, 1).Of(4, 8)
	testkit.Run(t, []testkit.Case{
		{Name: "each head's sink takes its share", Op: op, In: values(q, k, v, nil, nil, nil, f32(2).Of(log2, hidden)), Want: values(f32(1, 1, 2).Of(3, 6))},
		{Name: "one sink for all heads", Op: op, In: values(q, k, v, nil, nil, nil, f32(1).Of(0)), Want: values(f32(1, 1, 2).Of(4, 4))},
		{Name: "a huge sink takes all", Op: op, In: values(q, k, v, nil, nil, nil, f32(1).Of(1e30)), Want: values(q)},
		{Name: "a query that sees only its sink", Op: op, In: values(q, k, v, f32(1).Of(hidden), nil, nil, f32(1).Of(0)), Want: values(q)},
		{Name: "too many sinks", Op: op, In: values(q, k, v, nil, nil, nil, f32(3).Of(0, 0, 0)), Err: "the sinks are float32[3], want [2] or [1]"},
	})
}

// inFloat64 runs op on inputs widened to float64, where the operator is decomposed or has a plain kernel.
func inFloat64(t *testing.T, op operator.Operator, in []tensor.Value) []tensor.Value {
	t.Helper()
	cast := func(list []tensor.Value, to tensor.DType) []tensor.Value {
		out := make([]tensor.Value, len(list))
		for i, v := range list {
			if v != nil {
				converted, err := tensor.Cast(v.(*tensor.Tensor), to)
				if err != nil {
					t.Fatal(err)
				}
				out[i] = converted
			}
		}
		return out
	}
	return cast(testkit.Eval(t, op, cast(in, tensor.Float64)...), tensor.Float32)
}

func sameInFloat64(t *testing.T, op operator.Operator, in ...tensor.Value) {
	t.Helper()
	want := inFloat64(t, op, in)
	for i, got := range testkit.Eval(t, op, in...) {
		if diff := testkit.Diff(got, want[i], 2e-5); diff != "" {
			t.Fatalf("%+v on %v: output %d: %s", op, in, i, diff)
		}
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomHeads(random *rand.Rand, batch, heads, length, size int) *tensor.Tensor {
	return testkit.Random(random.Uint64(), oneOf(random, []int{batch, heads, length, size}, []int{batch, length, heads * size})...)
}

// randomMask hides keys at both ends of each row, and may add to the others.
func randomMask(random *rand.Rand, scores ...int) *tensor.Tensor {
	for i := range scores {
		scores[i] = oneOf(random, scores[i], scores[i], 1)
	}
	scores = scores[oneOf(random, 0, 0, 1, 2, 3):]
	mask, width := testkit.Random(random.Uint64(), scores...), scores[len(scores)-1]
	data, _ := tensor.Data[float32](mask)
	plain, filler := random.IntN(2) == 0, oneOf(random, hidden, -math.MaxFloat32)
	lo, hi, perRow := random.IntN(width), width-random.IntN(width/2+1), random.IntN(2) == 0
	for i := range data {
		if i%width == 0 && perRow {
			lo, hi = random.IntN(width), random.IntN(width+1)
		}
		if i%width < lo || i%width >= hi {
			data[i] = filler
		} else if plain {
			data[i] = 0
		}
	}
	return mask
}

func TestAttentionEqualsItsFormula(t *testing.T) {
	gemmtest.Floats(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for range testkit.Draws(120) {
			op := operator.Attention{
				KVHeads: 1 + random.IntN(2), Scale: oneOf[float32](random, 0, 1.5), Softcap: oneOf[float32](random, 0, 0, 2),
				Causal: random.IntN(3) == 0, MaskedIsNaN: random.IntN(4) == 0, Replacing: oneOf[float32](random, 0, 0, -1),
			}
			op.Heads = op.KVHeads * (1 + random.IntN(2))
			batch, size, valueSize := 1+random.IntN(2), oneOf(random, 3, 8, 32), oneOf(random, 1, 8, 19)
			queries, keys := oneOf(random, 1, 2, 5, 16, 41, 64, 90), oneOf(random, 1, 7, 64, 73, 150)
			in := values(randomHeads(random, batch, op.Heads, queries, size),
				randomHeads(random, batch, op.KVHeads, keys, size), randomHeads(random, batch, op.KVHeads, keys, valueSize), nil, nil, nil)
			if past := oneOf(random, -1, -1, 0, 3, 80); past >= 0 {
				in[4], in[5] = testkit.Random(1, batch, op.KVHeads, past, size), testkit.Random(2, batch, op.KVHeads, past, valueSize)
				keys += past
			}
			if random.IntN(3) > 0 {
				in[3] = randomMask(random, batch, op.Heads, queries, keys)
			}
			sameInFloat64(t, op, in...)
			sameInFloat64(t, operator.SinkAttention(op), append(in, testkit.Random(3, op.Heads))...)
		}
	})
}

// Rows this wide take several blocks in a chunk, and these lengths take chunks of each size.
func TestDecodingALongCache(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, past := range []int{47, 700, 1537, 8300} {
		for _, appends := range []bool{false, true} {
			op := operator.Attention{Heads: 6, KVHeads: 3, Appends: appends, Causal: random.IntN(2) == 0}
			batch, queries := 1+random.IntN(2), 1+random.IntN(2)
			dims := []int{batch, 3, past, 40}
			if appends {
				dims = []int{past, batch, 3, 40}
			}
			in := values(randomHeads(random, batch, 6, queries, 40), randomHeads(random, batch, 3, queries, 40), randomHeads(random, batch, 3, queries, 40),
				randomMask(random, batch, 6, queries, past+queries), testkit.Random(1, dims...), testkit.Random(2, dims...))
			sameInFloat64(t, op, in...)
			sameInFloat64(t, operator.SinkAttention(op), append(in, testkit.Random(3, op.Heads))...)
		}
	}
}

func TestAttentionReadsSlicesInPlace(t *testing.T) {
	plan := testkit.SameRewritten(t, func(b *graph.Builder) {
		packed := b.Input("0", operator.Tensor(tensor.Float32, tensor.ShapeOf(2, 9, 32)...))
		parts := b.Add(operator.Split{Axis: -1, Parts: 3}, packed, b.IntVector(16, 8, 8)).Out
		b.Output(b.Add(operator.Attention{Heads: 4, KVHeads: 2}, parts...).Out...)
	}, testkit.Random(1, 2, 9, 32))
	if len(plan) != 1 {
		t.Errorf("the plan is %v, want one step", plan)
	}
}

func TestRotaryEmbedding(t *testing.T) {
	x, cos, sin := f32(1, 1, 4).Of(1, 2, 3, 4), f32(1, 1, 2).Of(0, 1), f32(1, 1, 2).Of(1, 0)
	testkit.Run(t, []testkit.Case{
		{Name: "halves", Op: operator.RotaryEmbedding{Heads: 1}, In: values(x, cos, sin), Want: values(f32(1, 1, 4).Of(-3, 2, 1, 4))},
		{Name: "neighbours", Op: operator.RotaryEmbedding{Heads: 1, Interleaved: true},
			In: values(x, cos, sin), Want: values(f32(1, 1, 4).Of(-2, 1, 3, 4))},
		{Name: "part of a head, with an angle for each element", Op: operator.RotaryEmbedding{Heads: 1, Size: 2},
			In: values(x, cos, sin), Want: values(f32(1, 1, 4).Of(-2, 2, 3, 4))},
		{Name: "more than a head", Op: operator.RotaryEmbedding{Heads: 2, Size: 4}, In: values(x, cos, sin), Err: "an even number that fits"},
	})
	random := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		op := operator.RotaryEmbedding{Heads: 3, Size: oneOf(random, 6, 40), Interleaved: random.IntN(2) == 0}
		dims := []int{oneOf(random, 1, 2), oneOf(random, 1, 5), oneOf(random, op.Size, op.Size/2)}
		sameInFloat64(t, op, randomHeads(random, 2, 3, 5, 40), testkit.Random(1, dims...), testkit.Random(2, dims...))
	}
}

func TestLinearAttention(t *testing.T) {
	op := operator.LinearAttention{Heads: 1, KVHeads: 1}
	q, k, v, halve := f32(1, 2, 1).Of(1, 2), f32(1, 2, 1).Of(1, 1), f32(1, 2, 1).Of(4, 6), f32(1, 2, 1).Of(-math.Ln2, -math.Ln2)
	testkit.Run(t, []testkit.Case{
		{Name: "sums", Op: op, In: values(q, k, v), Want: values(f32(1, 2, 1).Of(4, 20), f32(1, 1, 1, 1).Of(10))},
		{Name: "decays the past", Op: op, In: values(q, k, v, f32(1, 1, 1, 1).Of(8), halve), Want: values(f32(1, 2, 1).Of(8, 20))},
		{Name: "corrects what it holds", Op: op, In: values(q, k, v, nil, nil, f32(1, 2, 1).Of(1, 0.5)), Want: values(f32(1, 2, 1).Of(4, 10))},
		{Name: "a decay for other tokens", Op: op, In: values(q, k, v, nil, f32(1, 1, 1).Of(0)), Err: "the decay is"},
	})
}

func TestWriteCache(t *testing.T) {
	i64, write := testkit.I64, operator.WriteCache{Heads: 1}
	past, fresh := f32(2, 1, 2, 1).Of(1, 2, 3, 4), f32(2, 1, 1).Of(8, 9)
	testkit.Run(t, []testkit.Case{
		{Name: "it grows with zeros", Op: write, In: values(past, fresh, i64(2).Of(2, 1), i64(1).Of(3)), Want: values(f32(2, 1, 3, 1).Of(1, 2, 8, 3, 9, 0))},
		{Name: "it never shrinks", Op: write, In: values(past, fresh, i64(2).Of(0, 0), i64(1).Of(1)), Want: values(f32(2, 1, 2, 1).Of(8, 2, 9, 4))},
		{Name: "with the sequence first", Op: operator.WriteCache{Heads: 1, Appends: true},
			In: values(past.Reshape(2, 2, 1, 1), fresh, i64(2).Of(2, 1), i64(1).Of(3)), Want: values(f32(3, 2, 1, 1).Of(1, 2, 3, 9, 8, 0))},
		{Name: "a position past the end", Op: write, In: values(past, fresh, i64(2).Of(2, 0), i64(1).Of(2)), Err: "do not fit"},
		{Name: "too few positions", Op: write, In: values(past, fresh, i64(1).Of(0), i64(1).Of(2)), Err: "the positions are"},
	})
}

func TestWriteCacheDecomposes(t *testing.T) {
	config := testkit.Config(t, true)
	if err := config.Registrar.Deregister(cpu.Name, attention.Kernels(gemm.Choice{})...); err != nil {
		t.Fatal(err)
	}
	in := values(testkit.Random(1, 2, 2, 2, 3), testkit.Random(2, 2, 2, 6), testkit.I64(2).Of(2, 1), testkit.I64(1).Of(5))
	for _, op := range []operator.WriteCache{{Heads: 2}, {Heads: 2, Appends: true}} {
		plan, err := testkit.Compile(config, func(b *graph.Builder) {
			var operands []*graph.Value
			for i, v := range in {
				operands = append(operands, b.Input(strconv.Itoa(i), testkit.TypeOf(v)))
			}
			b.Output(b.Apply(op, operands...))
		})
		if err != nil {
			t.Fatal(err)
		}
		got, err := testkit.RunPlan(t, plan, in...)
		if err != nil {
			t.Fatal(err)
		}
		if diff := testkit.Diff(got[0], testkit.Eval(t, op, in...)[0], 0); diff != "" {
			t.Errorf("%+v: %s", op, diff)
		}
	}
}
