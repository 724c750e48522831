package gemm_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/cpu/internal/simd/simdtest"
	"github.com/tenon/tenon/operator"
)

// The products of convolutions have many rows that overlap, and a shallow or narrow B.
func TestProductsOfConvolutions(t *testing.T) {
	simdtest.Levels(t, func(t *testing.T) {
		for seed := range uint64(300) {
			r := trial[float32]{T: t, random: rand.New(rand.NewPCG(seed, 0))}
			among := func(choices ...int) int { return choices[r.random.IntN(len(choices))] }
			m, n, taps, depth := 1+r.random.IntN(50), among(1, 8, 11, 16, 23, 24, 32, 45, 64, 70), among(1, 3), among(2, 8, 9, 22)
			a := gemm.Rows[float32]{Stride: among(3, depth)}
			if seed%3 == 0 {
				taps, depth, a.Stride = among(9, 147), 1, among(1, 2)
			}
			for tap := range taps {
				a.Taps = append(a.Taps, int32(tap*(depth+1)))
			}
			a.Data = r.numbers((m-1)*a.Stride + taps*(depth+1) - 1)
			weights, before := r.numbers(taps*depth*n), r.numbers(m*n)
			p := gemm.Product[float32]{M: m, A: a, B: packedZeros(taps*depth, n), C: r.numbers(m * n), CStride: n,
				Bias: r.numbers(n), Activation: simd.Activation{Kind: operator.ActClamp, Alpha: -30, Beta: 30}}
			p.B.Pack(weights, n, 1)
			if r.maybe() {
				p.B = p.B.WithPairs()
			}
			if r.maybe() {
				p.Activation = simd.Activation{Kind: operator.ActClamp, Beta: float32(math.Inf(1))}
			}
			copy(p.C, before)
			p.Residual, p.ResidualStride = p.C, n
			p.Run()
			for i, got := range p.C {
				want := p.Bias[i%n] + before[i]
				for k := range taps * depth {
					want += a.Data[i/n*a.Stride+int(a.Taps[k/depth])+k%depth] * weights[k*n+i%n]
				}
				want = float32(p.Activation.At(float64(want)))
				if got != want {
					t.Fatalf("seed %d: element %d of %d by %d is %v, want %v", seed, i, m, n, got, want)
				}
			}
		}
	})
}

func packedZeros(k, n int) gemm.Packed[float32] {
	return gemm.PackedIn(simd.Aligned[float32](gemm.PackedLen[float32](k, n)), k, n)
}
