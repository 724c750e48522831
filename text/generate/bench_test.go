package generate_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/text/generate"
)

// The bytes that a token of the stored Llama reads: 4 bits for a weight, with a float32 scale for 32 of them, and a float32 cache.
const (
	llamaWeightBytes   = (30*576*(2*576+2*192+3*1536) + 576*32000) * 5 / 8
	llamaPositionBytes = 30 * 2 * 192 * 4
)

func openStored(tb testing.TB, name string, options ...generate.Option) *generate.Generator {
	tb.Helper()
	folder := filepath.Join(cases.Cache(), "text", name, "model")
	if _, err := os.Stat(folder); err != nil {
		tb.Skip("the stored case is not there:", err)
	}
	g, err := generate.Open(folder, options...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = g.Close() })
	return g
}

func randomPrompt(length int) []int64 {
	prompt := make([]int64, length)
	for i := range prompt {
		prompt[i] = 1000 + rand.Int64N(30000)
	}
	return prompt
}

// BenchmarkToken gives the median time of the 64 tokens around a length, and the rate at which they read weights and cache.
func BenchmarkToken(b *testing.B) {
	g := openStored(b, "generate_llama", generate.Variant("q4"))
	for _, length := range []int{128, 4096} {
		prompt := randomPrompt(length - 32)
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				var last time.Time
				for _, err := range g.Stream(b.Context(), prompt, settings{MaxTokens: 65, IgnoreEnd: true}) {
					if err != nil {
						b.Fatal(err)
					}
					if !last.IsZero() {
						times = append(times, time.Since(last))
					}
					last = time.Now()
				}
			}
			slices.Sort(times)
			median := times[len(times)/2].Seconds()
			rate := float64(llamaWeightBytes+length*llamaPositionBytes) / median
			b.ReportMetric(1e3*median, "ms/token")
			b.ReportMetric(rate/1e9, "GB/s")
			b.ReportMetric(100*rate/cpu.MeasureLimits(runtime.GOMAXPROCS(0)).Bytes, "%-of-memory")
		})
	}
}

func BenchmarkAnswers(b *testing.B) {
	g := openStored(b, "generate_llama", generate.Variant("q4"))
	for _, c := range []struct{ clients, prompt, answer int }{{1, 512, 1}, {8, 64, 128}} {
		b.Run(fmt.Sprintf("%d of %d and %d", c.clients, c.prompt, c.answer), func(b *testing.B) {
			for b.Loop() {
				var clients sync.WaitGroup
				for range c.clients {
					clients.Go(func() {
						if _, err := g.Generate(b.Context(), randomPrompt(c.prompt), settings{MaxTokens: c.answer, IgnoreEnd: true}); err != nil {
							b.Error(err)
						}
					})
				}
				clients.Wait()
			}
		})
	}
}
