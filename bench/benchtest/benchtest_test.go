package benchtest_test

import (
	"testing"

	"github.com/tenon/tenon/bench"
	"github.com/tenon/tenon/bench/benchtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func BenchmarkTypical(b *testing.B) {
	for _, op := range []operator.Operator{operator.FC{}, operator.Conv{}, operator.MaxPool{}} {
		cases, err := bench.Typical(op)
		if err != nil {
			b.Fatal(err)
		}
		benchtest.Run(b, cases, bench.Options{DTypes: []tensor.DType{tensor.Float32, tensor.Float16, tensor.Int8}})
	}
}
