package quantized_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/kernel/quantized"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestFlipSign(t *testing.T) {
	signed := testkit.Values(testkit.I8(9).Of(-128, -1, 0, 1, 127, 5, 6, 7, -8))
	unsigned := testkit.Values(testkit.U8(9).Of(0, 127, 128, 129, 255, 133, 134, 135, 120))
	testkit.Run(t, []testkit.Case{
		{Name: "to unsigned", Op: quantized.FlipSign{}, In: signed, Want: unsigned},
		{Name: "to signed", Op: quantized.FlipSign{}, In: unsigned, Want: signed},
	})
}

func TestSignedPoolsShareOnePairOfFlips(t *testing.T) {
	codes := make([]int8, 16*7*7)
	for i := range codes {
		codes[i] = int8(i * 37)
	}
	x, pool := tensor.Of(codes, 1, 16, 7, 7), operator.MaxPool{Window: operator.Window{Kernel: []int{2, 2}, Pads: []int{1, 0, 0, 1}}}
	got := testkit.SameRewritten(t, func(b *graph.Builder) { b.Output(b.Apply(pool, b.Apply(pool, b.Input("x", testkit.TypeOf(x))))) }, x)
	got = slices.DeleteFunc(got, func(name string) bool { return name == "Transpose" })
	if !slices.Equal(got, []string{"FlipSign", "ByteMaxPool", "ByteMaxPool", "FlipSign"}) {
		t.Errorf("the plan is %v", got)
	}
}
