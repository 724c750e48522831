package gemm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// BenchmarkProduct reports the fastest round on one thread as a share of the
// measured FMA peak. Cold weights come from main memory, as in a large model.
func BenchmarkProduct(b *testing.B) {
	for _, s := range []struct {
		m, k, n int
		cold    bool
	}{
		{512, 512, 512, false}, {3136, 64, 64, false}, {1, 256, 256, false},
		{128, 768, 3072, true}, {128, 3072, 768, true}, {128, 384, 384, true}, {16, 384, 1536, true}, {1, 576, 1536, true},
	} {
		b.Run(fmt.Sprintf("%dx%dx%d/cold=%t", s.m, s.k, s.n, s.cold), func(b *testing.B) {
			p := randomProduct(s.m, s.k, s.n)
			weights := []gemm.Packed[float32]{p.B}
			for s.cold && len(weights)*s.k*s.n*4 < 256<<20 {
				next := packedZeros(s.k, s.n)
				copy(next.Data(), p.B.Data())
				weights = append(weights, next)
			}
			plan, best := gemm.NewPlan[float32](s.m, s.k, s.n), time.Hour
			for round := 0; b.Loop(); round++ {
				p.B = weights[round%len(weights)]
				start := time.Now()
				for task := range plan.Tasks() {
					p.RunTask(&plan, task)
				}
				best = min(best, time.Since(start))
			}
			flops := 2 * float64(s.m) * float64(s.k) * float64(s.n) / best.Seconds()
			b.ReportMetric(flops/1e9, "GFLOP/s")
			b.ReportMetric(100*flops/simd.PeakFLOPS(), "%peak")
			b.ReportMetric(4*float64(s.k*s.n)/best.Seconds()/1e9, "weight-GB/s")
		})
	}
}
