package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

const patience = 1500 * time.Millisecond

// tally is what came of a steady load.
type tally struct {
	answered, lost int
	refusals       []time.Duration
}

// offer sends requests at even times, whatever comes back. Their clients give up after [patience].
func offer(count int, gap time.Duration, send func(context.Context) (status int)) (result tally) {
	var mutex sync.Mutex
	var clients sync.WaitGroup
	start := time.Now()
	for i := range count {
		due := start.Add(time.Duration(i) * gap)
		time.Sleep(time.Until(due))
		clients.Go(func() {
			ctx, cancel := context.WithDeadline(context.Background(), due.Add(patience))
			defer cancel()
			status, took := send(ctx), time.Since(due)
			mutex.Lock()
			defer mutex.Unlock()
			switch {
			case took < patience && status == http.StatusOK:
				result.answered++
			case took < patience && status == http.StatusServiceUnavailable:
				result.refusals = append(result.refusals, took)
			default:
				result.lost++
			}
		})
	}
	clients.Wait()
	return result
}

func sleeping(length time.Duration) []tenon.Option {
	return []tenon.Option{tenon.Threads(1), tenon.Observe(func(tenon.Event) { time.Sleep(length) })}
}

// The clock is simulated, so the counts do not depend on the machine.
func TestUnderOverloadMostOfTheCapacityIsAnsweredInTime(t *testing.T) {
	for _, c := range []struct {
		run               time.Duration
		concurrency, rows int
	}{{20 * time.Millisecond, 1, 0}, {200 * time.Millisecond, 4, 0}, {900 * time.Millisecond, 2, 0}, {100 * time.Millisecond, 1, 8}} {
		synctest.Test(t, func(t *testing.T) {
			s, err := New(Config{Logger: quiet}, Model{Concurrency: c.concurrency, MaxBatch: c.rows, Options: sleeping(c.run)}.with(scaler(2)))
			must(t, err)
			defer s.Close()
			f := &fixture{Server: s, t: t}
			f.post(oneTwo)
			const capacity = 300
			gap := c.run / time.Duration(3*c.concurrency*cmp.Or(c.rows, 1))
			got := offer(3*capacity, gap, func(ctx context.Context) int { return f.send(ctx, inferLine, oneTwo).Code })
			if got.answered < capacity*9/10 || got.lost > 0 || slices.Max(got.refusals) > 0 {
				t.Errorf("%+v: %d of a capacity of %d were answered, %d lost, and a refusal took %v", c, got.answered, capacity, got.lost, slices.Max(got.refusals))
			}
		})
	}
}

func TestMuchTextIsShedWhileTheCodecIsBehind(t *testing.T) {
	f := start(t, Config{MaxWait: time.Nanosecond}, Model{}.with(echo(tensor.Int8)))
	for range runtime.GOMAXPROCS(0) {
		permit, err := f.codec.Enter(t.Context(), 1)
		must(t, err)
		defer permit.Done(0)
	}
	eventually(t, "a wait", func() bool { return f.codec.Wait() > time.Nanosecond })
	f.expect(f.post(ones(minCoded)), 503, "the server is overloaded")
	f.expect(f.post(ones(1)), 200, `"data":[1]`)
}

func ones(count int) string {
	return request("INT8", fmt.Sprintf("[1,%d]", count), "[1"+strings.Repeat(",1", count-1)+"]")
}

func TestTheBytesInHandAreBoundedForAllModels(t *testing.T) {
	g := newGate()
	f := start(t, Config{MaxMemoryBytes: 10 << 20},
		Model{Options: g.options()}.with(scaler(2)), Model{Name: "other"}.with(echo(tensor.Int8)), Model{Name: "wide"}.with(spreader()))
	defer g.open()
	const other = "POST /v2/models/other/infer"
	padded := func(body string, size int) string {
		return strings.Replace(body, "]}", strings.Repeat(" ", size)+"]}", 1)
	}
	held := f.begin(t.Context(), padded(oneTwo, 4<<20))
	<-g.reached
	large := padded(ones(1), 1<<20)
	w := f.send(t.Context(), other, large)
	f.expect(w, 503, "the memory for requests is in use")
	if w.Header().Get("Retry-After") == "" {
		t.Error("the refusal has no Retry-After")
	}
	f.expect(f.send(t.Context(), other, packed(large, "gzip"), "Content-Encoding", "gzip"), 503, "is in use")
	wide := strings.Replace(ones(100_000), "INT8", "INT64", 1) // its body would fit, but not once it is decoded
	f.expect(f.send(t.Context(), other, wide), 503, "is in use")
	f.expect(f.send(t.Context(), "POST /v2/models/wide/infer", spread(1<<18)), 503, "is in use")
	f.expect(f.send(t.Context(), other, ones(1)), 200, `"data":[1]`)
	g.open()
	f.expect(held(), 200, "[2,4]")
	f.expect(f.send(t.Context(), other, large), 200, `"data":[1]`)
	f.expect(f.send(t.Context(), other, padded(ones(1), 5<<20)), 413, "of the server's limit of 10485760")
	f.expect(f.send(t.Context(), "POST /v2/models/wide/infer", spread(1<<22)), 422, "the outputs cannot be held")
	f.expect(f.get("/metrics"), 200, "\ntenon_request_bytes{} 0\n")
}

func TestTheModelsShareABudget(t *testing.T) {
	f := start(t, Config{MaxModelBytes: 1 << 20}, Model{}.with(spreader()))
	const route = "POST /v2/models/m/infer"
	f.expect(f.send(t.Context(), route, spread(1<<19)), 422, "the budget that models share")
	f.expect(f.get("/metrics"), 200, "\ntenon_model_bytes{kind=\"arenas\"} 0\n")
	f.expect(f.send(t.Context(), route, spread(1000)), 200, `"shape":[1000]`)
	f.expect(f.get("/metrics"), 200, "\ntenon_model_bytes{kind=\"arenas\"} 4008\n")
}

// spreader gives as many float32 as its input says, in two outputs.
func spreader() []byte {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Int64, 1)
	b.Output("y", b.Op("Expand", nil, b.Constant(tensor.Scalar[float32](1.0/3)), x))
	b.Output("count", b.Op("Identity", nil, x))
	return b.Bytes()
}

func spread(count int) string { return request("INT64", "[1]", fmt.Sprintf("[%d]", count)) }

// leavingWriter is a client that leaves at the first bytes.
type leavingWriter struct {
	*httptest.ResponseRecorder
	leave func()
}

func (w leavingWriter) Write(data []byte) (int, error) {
	w.leave()
	return w.ResponseRecorder.Write(data)
}

func TestAResponseStopsWhenItsClientLeaves(t *testing.T) {
	f := start(t, Config{}, Model{}.with(spreader()))
	for _, encoding := range []string{"", "gzip"} {
		ctx, leave := context.WithCancel(t.Context())
		w := leavingWriter{httptest.NewRecorder(), leave}
		r := httptest.NewRequestWithContext(ctx, "POST", "/v2/models/m/infer", strings.NewReader(spread(1<<22)))
		r.Header.Set("Accept-Encoding", encoding)
		f.ServeHTTP(w, r)
		if size := w.Body.Len(); size == 0 || size > 2*wire.PieceSize {
			t.Errorf("%d bytes were written, want one piece", size)
		}
	}
	f.expectMetric("requests_total", `,code="499"`, 2)
}

func TestAResponseStopsAtTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Config{Timeout: time.Second}, Model{Options: []tenon.Option{tenon.Threads(1)}}.with(spreader()))
		w := leavingWriter{httptest.NewRecorder(), func() { time.Sleep(400 * time.Millisecond) }}
		f.ServeHTTP(w, httptest.NewRequest("POST", "/v2/models/m/infer", strings.NewReader(spread(200_000))))
		if pieces := w.Body.Len() / wire.PieceSize; pieces != 3 {
			t.Errorf("%d pieces were written, want 3", pieces)
		}
		f.expectMetric("requests_total", `,code="504"`, 1)
	})
}

func TestALongResponseArrivesWhole(t *testing.T) {
	f := start(t, Config{}, Model{}.with(spreader()))
	web := httptest.NewServer(f)
	defer web.Close()
	const count = 100_000
	mixed := `{"outputs":[{"name":"y"},{"name":"count","parameters":{"binary_data":true}}],` + spread(count)[1:]
	for _, body := range []string{spread(count), mixed} {
		for _, plain := range []bool{false, true} {
			client := &http.Client{Transport: &http.Transport{DisableCompression: plain, DisableKeepAlives: true}}
			response, err := client.Post(web.URL+"/v2/models/m/infer", "", strings.NewReader(body))
			must(t, err)
			text, err := io.ReadAll(response.Body)
			must(t, errors.Join(err, response.Body.Close()))
			length := response.Header.Get(wire.LengthHeader)
			if n, err := strconv.Atoi(length); err == nil {
				length = strconv.Itoa(n - len("out") + len("in"))
			}
			got, err := wire.ReadRequest(requestOf(text), length, func(int64) error { return nil })
			must(t, err)
			if y := got.Inputs["y"].Floats(); len(y) != count || float32(y[count-1]) != 1.0/3 || got.Inputs["count"].Ints()[0] != count {
				t.Errorf("got %v", got.Inputs)
			}
		}
	}
}
