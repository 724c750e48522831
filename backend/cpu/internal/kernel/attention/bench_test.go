package attention_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func BenchmarkKernels(b *testing.B) {
	self := func(length, width int) []tensor.Value {
		return values(testkit.Random(1, 1, length, width), testkit.Random(2, 1, length, width), testkit.Random(3, 1, length, width))
	}
	decoding := func(q []int, cache ...int) []tensor.Value {
		return values(testkit.Random(1, q...), testkit.Random(2, cache...), testkit.Random(3, cache...))
	}
	for _, c := range []struct {
		name string
		op   operator.Operator
		in   []tensor.Value
	}{
		{"12 tokens, 12 heads of 32", operator.Attention{Heads: 12, KVHeads: 12}, self(12, 384)},
		{"36 tokens, 12 heads of 32", operator.Attention{Heads: 12, KVHeads: 12}, self(36, 384)},
		{"128 tokens, 12 heads of 32", operator.Attention{Heads: 12, KVHeads: 12}, self(128, 384)},
		{"128 tokens, 12 heads of 64", operator.Attention{Heads: 12, KVHeads: 12}, self(128, 768)},
		{"197 tokens, 6 heads of 64", operator.Attention{Heads: 6, KVHeads: 6}, self(197, 384)},
		{"1500 tokens, 1 head of 64", operator.Attention{Heads: 1, KVHeads: 1}, self(1500, 64)},
		{"1500 tokens, 6 heads of 64", operator.Attention{Heads: 6, KVHeads: 6}, self(1500, 384)},
		{"512 causal tokens, 8 heads of 128", operator.Attention{Heads: 8, KVHeads: 8, Causal: true}, self(512, 1024)},
		{"decoding 9 heads of 64 on 3 by 40000 keys", operator.Attention{}, decoding([]int{1, 9, 1, 64}, 1, 3, 40000, 64)},
		{"decoding 9 heads of 64 on 40000 keys by 3", operator.Attention{Heads: 9, KVHeads: 3}, decoding([]int{1, 1, 576}, 1, 40000, 192)},
		{"decoding 32 heads of 128 on 8000 keys by 8", operator.Attention{Heads: 32, KVHeads: 8}, decoding([]int{1, 1, 4096}, 1, 8000, 1024)},
		{"decoding 16 heads of 64 on 8000 keys by 16", operator.Attention{Heads: 16, KVHeads: 16}, decoding([]int{1, 1, 1024}, 1, 8000, 1024)},
		{"decoding 9 heads of 64 on 128 keys by 3", operator.Attention{Heads: 9, KVHeads: 3}, decoding([]int{1, 1, 576}, 1, 128, 192)},
	} {
		b.Run(c.name, func(b *testing.B) { benchmark(b, c.op, c.in) })
	}
}

// benchmark also reports the least time of a run on one thread, which other processes disturb least.
func benchmark(b *testing.B, op operator.Operator, inputs []tensor.Value) {
	config := testkit.Config(b, false)
	config.Threads = 1
	in, out := map[string]tensor.Value{}, map[string]tensor.Value{}
	plan, err := testkit.Compile(config, func(g *graph.Builder) {
		var operands []*graph.Value
		for i, v := range inputs {
			in[strconv.Itoa(i)], operands = v, append(operands, g.Input(strconv.Itoa(i), testkit.TypeOf(v)))
		}
		g.Output(g.Apply(op, operands...))
	})
	if err != nil {
		b.Fatal(err)
	}
	least := time.Hour
	for b.Loop() {
		start := time.Now()
		if err := plan.Run(b.Context(), in, out); err != nil {
			b.Fatal(err)
		}
		least = min(least, time.Since(start))
	}
	b.ReportMetric(float64(least.Nanoseconds())/1e3, "least-µs")
}
