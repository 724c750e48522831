// Package benchtest runs the cases of package bench as ordinary Go benchmarks.
package benchtest

import (
	"testing"

	"github.com/tenon/tenon/bench"
)

// Run makes a sub-benchmark of each variant of each case. Its time includes any casts and changes of layout.
func Run(b *testing.B, cases []bench.Case, options bench.Options) {
	b.Helper()
	for _, c := range cases {
		variants, skipped, err := bench.Variants(b.Context(), c, options)
		if err != nil {
			b.Fatal(err)
		}
		for _, reason := range skipped {
			b.Log("skipped", reason)
		}
		for _, v := range variants {
			b.Run(v.Name(), func(b *testing.B) {
				for b.Loop() {
					if err := v.Run(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(v.Operations()*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
			v.Close()
		}
	}
}
