package gemm

import (
	"fmt"
	"testing"
	"time"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/isa"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// BenchmarkBytes reports the fastest call of each kernel for bytes, on operands that are in cache.
func BenchmarkBytes(b *testing.B) {
	const rows, depth = 96, 768
	for i := range byteKernels {
		k := &byteKernels[i]
		for octets := 0; isa.Enable(k.Needs) && (octets == 0 || octets == 1 && k.Octets); octets++ {
			b.Run(fmt.Sprint(k.Name, "/octets=", octets), func(b *testing.B) {
				var s series
				args := drawWindows(&s, rows, depth/2, k.NR)
				args.B, args.Octets = unsafe.Pointer(&draw[int8](&s, depth*k.NR, -32, 32)[0]), octets
				args.Initial, args.Sums = unsafe.Pointer(&noSums), unsafe.Pointer(&simd.Aligned[int32](rows * k.NR)[0])
				args.Ahead = uintptr(args.B)
				k.PackRows(&args, simd.Aligned[uint8](k.RowsLen(rows, depth)), true)
				best := time.Hour
				for b.Loop() {
					start := time.Now()
					k.Run(args)
					best = min(best, time.Since(start))
				}
				b.ReportMetric(float64(2*rows*depth*k.NR)/best.Seconds()/1e9, "GOP/s")
			})
		}
	}
}
