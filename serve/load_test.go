package serve

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/serve/internal/rpc"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

var loadedModel = flag.String("model", "", "for the benchmarks: a model's file, a case's folder or a cached case's name (default one that sleeps for 50 ms, or mlp)")

// client sends one request, over loopback.
type client struct {
	// send returns the status, or 0 if no whole response came.
	send func(context.Context) int
}

// serveForBenchmark serves a model as m, with default settings.
func serveForBenchmark(b *testing.B, m Model) (s *Server, address string) {
	m.Name = "m"
	s, err := New(Config{Logger: quiet}, m)
	if err != nil {
		b.Fatal(err)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = s.Serve(b.Context(), l) })
	b.Cleanup(func() {
		serving.Wait()
		_ = s.Close()
	})
	return s, l.Addr().String()
}

func httpClient(address string, body []byte, header http.Header) *client {
	transport := &http.Transport{MaxIdleConnsPerHost: 1000, DisableCompression: true}
	return &client{func(ctx context.Context) int {
		r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v2/models/m/infer", bytes.NewReader(body))
		r.Header = header
		response, err := transport.RoundTrip(r)
		if err != nil || !drained(response) {
			return 0
		}
		return response.StatusCode
	}}
}

func drained(response *http.Response) bool {
	_, err := io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close()) == nil
}

func binaryClient(address string, inputs []wire.Output) *client {
	inputs = slices.Clone(inputs)
	for i := range inputs {
		inputs[i].Binary = true
	}
	body := append([]byte(`{"parameters":{"binary_data_output":true},`), bodyOf(inputs)[1:]...)
	header := http.Header{wire.LengthHeader: {strconv.Itoa(len(body))}}
	for piece := range (wire.Response{Outputs: inputs}).Body().Binary {
		body = append(body, piece...)
	}
	return httpClient(address, body, header)
}

func grpcClient(b *testing.B, address string, inputs []wire.Output) *client {
	return messageClient(b, address, inference("m", inputs), 1)
}

// messageClient takes its connections in turn.
func messageClient(b *testing.B, address string, body []byte, connections int, header ...string) *client {
	all := make([]*rpcClient, connections)
	for i := range all {
		all[i] = dial(b, address)
	}
	statuses := map[rpc.Code]int{rpc.OK: http.StatusOK, rpc.Unavailable: http.StatusServiceUnavailable}
	var sent atomic.Int64
	return &client{func(ctx context.Context) int {
		response, err := all[int(sent.Add(1))%connections].open(ctx, inferMethod, bytes.NewReader(body), header...)
		if err != nil || !drained(response) {
			return 0
		}
		code, _ := statusIn(response)
		return statuses[code]
	}}
}

// capacity returns the answers in a second to callers who keep every run busy.
func (c *client) capacity(ctx context.Context, length time.Duration) float64 {
	var answered atomic.Int64
	var callers sync.WaitGroup
	start := time.Now()
	for range 2 * runtime.GOMAXPROCS(0) {
		callers.Go(func() {
			for time.Since(start) < length {
				if c.send(ctx) == http.StatusOK {
					answered.Add(1)
				}
			}
		})
	}
	callers.Wait()
	return float64(answered.Load()) / time.Since(start).Seconds()
}

func inputsOf(b *testing.B, s *Server, workload cases.Workload) []wire.Output {
	taken := s.models["m"][0].newest.Load().taken
	in, err := workload.Inputs(0, taken)
	if err != nil {
		b.Fatal(err)
	}
	inputs, err := asTensors(taken, in)
	if err != nil {
		b.Fatal(err)
	}
	return inputs
}

func serveToOverload(b *testing.B) (address string, inputs []wire.Output) {
	if *loadedModel == "" {
		_, address = serveForBenchmark(b, Model{Options: sleeping(50 * time.Millisecond)}.with(scaler(2)))
		return address, []wire.Output{{Wanted: wire.Wanted{Name: "x"}, Tensor: tensor.Of([]float32{1, 2}, 1, 2)}}
	}
	workload, err := cases.Locate(*loadedModel, nil)
	if err != nil {
		b.Fatal(err)
	}
	s, address := serveForBenchmark(b, Model{Path: workload.Model})
	return address, inputsOf(b, s, workload)
}

// BenchmarkOverload offers three times the capacity for ten seconds, from clients that give up after 1.5 s.
func BenchmarkOverload(b *testing.B) {
	address, inputs := serveToOverload(b)
	b.Run("http", httpClient(address, bodyOf(inputs), http.Header{}).overload)
	b.Run("grpc", grpcClient(b, address, inputs).overload)
}

func (c *client) overload(b *testing.B) {
	const length, mostRequests = 10 * time.Second, 100_000
	for b.Loop() {
		c.send(b.Context())
		capacity := c.capacity(b.Context(), 3*time.Second)
		count, start := min(int(3*capacity*length.Seconds()), mostRequests), time.Now()
		got := offer(count, time.Duration(float64(time.Second)/(3*capacity)), c.send)
		rate := float64(got.answered) / time.Since(start).Seconds()
		b.ReportMetric(capacity, "capacity/s")
		b.ReportMetric(c.capacity(b.Context(), 3*time.Second), "capacity-after/s") // if it differs, the machine was busy
		b.ReportMetric(100*rate/capacity, "%-of-capacity")
		b.ReportMetric(float64(got.answered), "answered")
		b.ReportMetric(float64(len(got.refusals)), "refused")
		b.ReportMetric(float64(got.lost), "lost")
		if n := len(got.refusals); n > 0 {
			slices.Sort(got.refusals)
			b.ReportMetric(got.refusals[n/2].Seconds()*1e3, "ms-to-503-p50")
			b.ReportMetric(got.refusals[n*99/100].Seconds()*1e3, "ms-to-503-p99")
		}
	}
}

// BenchmarkLargestBodies has 256 clients send 64 MiB each at once, in three waves, to a model that returns its input.
// The peak is the resident memory of the whole process, whose clients share one body.
func BenchmarkLargestBodies(b *testing.B) {
	const largest, clients, waves = 64 << 20, 256, 3
	zeros := func(datatype string) []byte {
		const count = largest/2 - 100
		return []byte(request(datatype, fmt.Sprintf("[1,%d]", count), "[0"+strings.Repeat(",0", count-1)+"]"))
	}
	raw := func() []wire.Output { return givenX(tensor.New(tensor.Uint8, 1, largest-300)) }
	typed := func() []byte { // four times as large once decoded, as the JSON is
		const count = largest - 300
		return typedInference("INT32", []int{1, count}, message.AppendBytes(nil, 2, make([]byte, count)))
	}
	for _, kind := range []struct {
		name   string
		dtype  tensor.DType
		client func(b *testing.B, address string) *client
	}{
		{"binary", tensor.Uint8, func(_ *testing.B, address string) *client { return binaryClient(address, raw()) }},
		{"json", tensor.Int64, func(_ *testing.B, address string) *client { return httpClient(address, zeros("INT64"), http.Header{}) }},
		{"gzip", tensor.Int64, func(_ *testing.B, address string) *client {
			return httpClient(address, []byte(packed(string(zeros("INT64")), "gzip")), http.Header{"Content-Encoding": {"gzip"}})
		}},
		{"grpc-raw", tensor.Uint8, func(b *testing.B, address string) *client {
			return messageClient(b, address, inference("m", raw()), clients)
		}},
		{"grpc-typed", tensor.Int32, func(b *testing.B, address string) *client { return messageClient(b, address, typed(), clients) }},
		{"grpc-gzip", tensor.Int32, func(b *testing.B, address string) *client {
			return messageClient(b, address, compressed(typed(), "gzip"), clients, "Grpc-Encoding", "gzip")
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			_, address := serveForBenchmark(b, Model{}.with(echo(kind.dtype)))
			c := kind.client(b, address)
			debug.FreeOSMemory()
			if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
				b.Skip("the peak of resident memory is measured as Linux does it:", err)
			}
			var answered, refused, lost atomic.Int64
			for b.Loop() {
				for range waves {
					var wave sync.WaitGroup
					for range clients {
						wave.Go(func() {
							switch c.send(b.Context()) {
							case http.StatusOK:
								answered.Add(1)
							case http.StatusServiceUnavailable:
								refused.Add(1)
							default:
								lost.Add(1)
							}
						})
					}
					wave.Wait()
				}
			}
			status, _ := os.ReadFile("/proc/self/status")
			peak, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
			b.ReportMetric(peak*1024/1e9, "peak-GB")
			b.ReportMetric(100*peak*1024/float64(memory.Available()), "%-of-memory")
			b.ReportMetric(float64(answered.Load()), "answered")
			b.ReportMetric(float64(refused.Load()), "refused")
			b.ReportMetric(float64(lost.Load()), "lost")
		})
	}
}
