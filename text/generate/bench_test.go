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

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// tokenSeconds returns the median time of the 64 tokens after a prompt.
func tokenSeconds(b *testing.B, g *generate.Generator, prompt []int64) float64 {
	var times []float64
	var last time.Time
	for _, err := range g.Stream(b.Context(), prompt, settings{MaxTokens: 65, IgnoreEnd: true}) {
		if err != nil {
			b.Fatal(err)
		}
		if !last.IsZero() {
			times = append(times, time.Since(last).Seconds())
		}
		last = time.Now()
	}
	return median(times)
}

// BenchmarkToken gives the rate at which the tokens around a length read weights and cache. It takes turns with the measure of memory, which moves with the host's load.
func BenchmarkToken(b *testing.B) {
	g := openStored(b, "generate_llama", generate.Variant("q4"))
	for _, length := range []int{128, 4096} {
		prompt, bytes := randomPrompt(length-32), float64(llamaWeightBytes+length*llamaPositionBytes)
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			var times, rates, shares []float64
			for b.Loop() {
				seconds := tokenSeconds(b, g, prompt)
				rate := cpu.MeasureLimits(runtime.GOMAXPROCS(0)).Bytes
				times, rates, shares = append(times, seconds), append(rates, rate), append(shares, bytes/seconds/rate)
			}
			b.ReportMetric(1e3*median(times), "ms/token")
			b.ReportMetric(median(rates)/1e9, "memory-GB/s")
			b.ReportMetric(100*median(shares), "%-of-memory")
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
