package serve

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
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
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

var loadedModel = flag.String("model", "", "for BenchmarkOverload: a model's file, a case's folder or a cached case's name (default one that sleeps for 50 ms)")

// client posts one body to a server with default settings, over loopback.
type client struct {
	http.Client
	url    string
	body   []byte
	header http.Header
}

func newClient(b *testing.B, m Model) (*client, *Server) {
	m.Name = "m"
	s, err := New(Config{Logger: quiet}, m)
	if err != nil {
		b.Fatal(err)
	}
	web := httptest.NewServer(s)
	b.Cleanup(func() {
		web.Close()
		_ = s.Close()
	})
	transport := &http.Transport{MaxIdleConnsPerHost: 1000, DisableCompression: true}
	return &client{Client: http.Client{Transport: transport}, url: web.URL + "/v2/models/m/infer", header: http.Header{}}, s
}

// send returns the status, or 0 if no whole response came.
func (c *client) send(ctx context.Context) int {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(c.body))
	r.Header = c.header
	response, err := c.Do(r)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0
	}
	return response.StatusCode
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

func overloadedClient(b *testing.B) *client {
	if *loadedModel == "" {
		c, _ := newClient(b, Model{Options: sleeping(50 * time.Millisecond)}.with(scaler(2)))
		c.body = []byte(oneTwo)
		return c
	}
	workload, err := cases.Locate(*loadedModel, nil)
	if err != nil {
		b.Fatal(err)
	}
	c, s := newClient(b, Model{Path: workload.Model})
	taken := s.models["m"][0].newest.Load().taken
	in, err := workload.Inputs(0, taken)
	if err != nil {
		b.Fatal(err)
	}
	inputs, err := asTensors(taken, in)
	if err != nil {
		b.Fatal(err)
	}
	c.body = bodyOf(inputs)
	return c
}

// BenchmarkOverload offers three times the capacity for ten seconds, from clients that give up after 1.5 s.
func BenchmarkOverload(b *testing.B) {
	const length, mostRequests = 10 * time.Second, 100_000
	c := overloadedClient(b)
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
	for _, kind := range []struct {
		name  string
		dtype tensor.DType
		fill  func(*client)
	}{
		{"binary", tensor.Uint8, func(c *client) {
			const count = largest - 200
			text := fmt.Sprintf(`{"parameters":{"binary_data_output":true},"inputs":[{"name":"x","datatype":"UINT8",`+
				`"shape":[1,%d],"parameters":{"binary_data_size":%d}}]}`, count, count)
			c.body = append([]byte(text), make([]byte, count)...)
			c.header.Set(wire.LengthHeader, strconv.Itoa(len(text)))
		}},
		{"json", tensor.Int64, func(c *client) { c.body = zeros("INT64") }}, // which is four times as large once decoded
		{"gzip", tensor.Int64, func(c *client) {
			c.body = []byte(packed(string(zeros("INT64")), "gzip"))
			c.header.Set("Content-Encoding", "gzip")
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			c, _ := newClient(b, Model{}.with(echo(kind.dtype)))
			kind.fill(c)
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
