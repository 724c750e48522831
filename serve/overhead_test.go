package serve

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/cases"
)

// BenchmarkTransports gives the time of one request to mlp, or to -model, by each transport in turn, as medians over its rounds.
func BenchmarkTransports(b *testing.B) {
	name := *loadedModel
	if name == "" {
		name = "mlp"
	}
	workload, err := cases.Locate(name, nil)
	if err != nil {
		b.Skip(err)
	}
	for _, callers := range []int{1, 16} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			s, address := serveForBenchmark(b, Model{Path: workload.Model})
			inputs := inputsOf(b, s, workload)
			clients := []*client{binaryClient(address, inputs), grpcClient(b, address, inputs)}
			times := make([][]float64, len(clients))
			for b.Loop() {
				for i, c := range clients {
					times[i] = append(times[i], c.microseconds(b, callers))
				}
			}
			ratios := make([]float64, len(times[0]))
			for round := range ratios {
				ratios[round] = times[1][round] / times[0][round]
			}
			b.ReportMetric(median(times[0]), "µs-http")
			b.ReportMetric(median(times[1]), "µs-grpc")
			b.ReportMetric(median(ratios), "grpc/http")
		})
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// microseconds returns the wall time for each request of a round.
func (c *client) microseconds(b *testing.B, callers int) float64 {
	const requests = 1024
	var group sync.WaitGroup
	start := time.Now()
	for range callers {
		group.Go(func() {
			for range requests / callers {
				if status := c.send(b.Context()); status != http.StatusOK {
					b.Error("the status is", status)
					return
				}
			}
		})
	}
	group.Wait()
	return time.Since(start).Seconds() * 1e6 / requests
}
