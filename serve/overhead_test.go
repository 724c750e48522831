package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/serve/internal/wire"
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
			names := []string{"http", "grpc", "stream"}
			clients := []*client{binaryClient(address, inputs), grpcClient(b, address, inputs), streamClient(b, address, inputs, callers)}
			times, ratios := make([][]float64, len(clients)), make([][]float64, len(clients))
			for round := 0; b.Loop(); round++ {
				for i, c := range clients {
					times[i] = append(times[i], c.microseconds(b, callers))
					ratios[i] = append(ratios[i], times[i][round]/times[0][round])
				}
			}
			for i, name := range names {
				b.ReportMetric(median(times[i]), "µs-"+name)
				if i > 0 {
					b.ReportMetric(median(ratios[i]), name+"/http")
				}
			}
		})
	}
}

// streamClient has a stream for each caller, on one connection, and sends on it when the last answer has come.
func streamClient(b *testing.B, address string, inputs []wire.Output, callers int) *client {
	type stream struct {
		io.Writer
		io.Reader
	}
	connection, body, idle := dial(b, address), inference("m", inputs), make(chan stream, callers)
	for range callers {
		sent, w := io.Pipe()
		response, err := connection.open(b.Context(), streamMethod, struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(body), sent), sent})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { response.Body.Close() })
		_, _ = nextMessage(response.Body) // a fault shows in the next
		idle <- stream{w, response.Body}
	}
	return &client{func(context.Context) int {
		s := <-idle
		defer func() { idle <- s }()
		_, _ = s.Write(body) // likewise
		const responseTag = 0x12
		if data, err := nextMessage(s); err != nil || data[0] != responseTag {
			return 0
		}
		return http.StatusOK
	}}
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
