package tenon_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
)

// BenchmarkEval gives the time of a repeated Eval over that of a model which was opened for the same value. The two take turns.
func BenchmarkEval(b *testing.B) {
	for _, c := range []struct {
		model, value string
		calls        int
	}{{"mlp", "/4/Gemm_output_0", 100}, {"minilm_query", "/net/encoder/layer.3/output/Add_output_0", 1}} {
		b.Run(c.model, func(b *testing.B) {
			stored := cases.Case(filepath.Join(cases.Cache(), "zoo", c.model))
			if stored.Sets() == 0 {
				b.Skipf("%s is not stored here", stored)
			}
			open := func(options ...tenon.Option) *tenon.Model {
				model, err := tenon.Open(stored.Model(), options...)
				if err != nil {
					b.Fatal(err)
				}
				b.Cleanup(func() { model.Close() })
				return model
			}
			whole, part := open(), open(tenon.Outputs(c.value))
			in, err := stored.Inputs(0, whole.Inputs())
			if err != nil {
				b.Fatal(err)
			}
			seconds := func(call func() (tenon.Values, error)) float64 {
				start := time.Now()
				for range c.calls {
					if _, err := call(); err != nil {
						b.Fatal(err)
					}
				}
				return time.Since(start).Seconds()
			}
			var ratios []float64
			ctx := b.Context()
			for b.Loop() {
				evaluated := seconds(func() (tenon.Values, error) { return whole.Eval(ctx, in, c.value) })
				opened := seconds(func() (tenon.Values, error) { return part.Run(ctx, in) })
				ratios = append(ratios, evaluated/opened)
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], "of-Run")
		})
	}
}
