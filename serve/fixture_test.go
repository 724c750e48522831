package serve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// scaler gives y = k*x, for float32[n 2].
func scaler(k float32) []byte {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Mul", nil, b.Input("x", tensor.Float32, "n", 2), b.Constant(tensor.Scalar(k))))
	return b.Bytes()
}

// echo gives y = x, for a matrix.
func echo(dtype tensor.DType) []byte {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Identity", nil, b.Input("x", dtype, "n", "m")))
	return b.Bytes()
}

// table gives y = 10*x for int64[n m] from 0 to 3, and fails for others.
func table() []byte {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Gather", nil, b.Constant(tensor.Vector[int64](0, 10, 20, 30)), b.Input("x", tensor.Int64, "n", "m")))
	return b.Bytes()
}

// classifier ends as scikit-learn's do, with a label and a map for each row of float32[n 2].
func classifier() []byte {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "n", 2)
	b.Output("label", b.Op("ArgMax", onnxtest.Attrs{"axis": 1, "keepdims": 0}, x))
	b.Output("odds", b.Op("ai.onnx.ml.ZipMap", onnxtest.Attrs{"classlabels_strings": []string{"cat", "dog"}}, x))
	return b.Bytes()
}

// with returns m, to be read from these bytes, and named "m" if it has no name.
func (m Model) with(file []byte) Model {
	if m.Name == "" {
		m.Name = "m"
	}
	m.Path, m.FS = "model.onnx", fstest.MapFS{"model.onnx": {Data: file}}
	return m
}

type fixture struct {
	*Server
	t *testing.T

	logMutex sync.Mutex
	logged   bytes.Buffer
}

func start(t *testing.T, config Config, models ...Model) *fixture {
	t.Helper()
	f := &fixture{t: t}
	config.MaxWait = cmp.Or(config.MaxWait, time.Hour) // so that a slow machine sheds nothing
	config.Logger = slog.New(slog.NewTextHandler(f, nil))
	var err error
	f.Server, err = New(config, models...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *fixture) Write(line []byte) (int, error) {
	f.logMutex.Lock()
	defer f.logMutex.Unlock()
	return f.logged.Write(line)
}

func (f *fixture) log() string {
	f.logMutex.Lock()
	defer f.logMutex.Unlock()
	return f.logged.String()
}

// send makes a request, given as "METHOD PATH", with pairs of header names and values.
func (f *fixture) send(ctx context.Context, line, body string, header ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	r, w := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	f.ServeHTTP(w, r)
	return w
}

func (f *fixture) get(path string) *httptest.ResponseRecorder {
	return f.send(f.t.Context(), "GET "+path, "")
}

const inferLine = "POST /v2/models/m/infer"

func (f *fixture) post(body string, header ...string) *httptest.ResponseRecorder {
	return f.send(f.t.Context(), inferLine, body, header...)
}

// begin posts in the background, and returns a function that waits for the response.
func (f *fixture) begin(ctx context.Context, body string) func() *httptest.ResponseRecorder {
	done := make(chan *httptest.ResponseRecorder, 1)
	go func() { done <- f.send(ctx, inferLine, body) }()
	return func() *httptest.ResponseRecorder { return <-done }
}

func (f *fixture) expect(w *httptest.ResponseRecorder, status int, part string) {
	f.t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), part) {
		f.t.Errorf("got %d %s\nwant %d with %s", w.Code, w.Body, status, part)
	}
}

// expectMetric checks a series of model m.
func (f *fixture) expectMetric(name, labels string, want int) {
	f.t.Helper()
	f.expect(f.get("/metrics"), http.StatusOK, fmt.Sprintf("\ntenon_%s{model=\"m\",version=\"1\"%s} %d\n", name, labels, want))
}

func (f *fixture) endpoint() *endpoint { return f.models["m"][0] }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// request is the body that gives one input, x.
func request(datatype, shape, data string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,"data":%s}]}`, datatype, shape, data)
}

var oneTwo = request("FP32", "[1,2]", "[1,2]")

// gate holds every run at the end of its first step, until it is opened.
type gate struct {
	reached, opened chan struct{}
	open            func()
}

func newGate() *gate {
	g := &gate{reached: make(chan struct{}, 100), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) options() []tenon.Option {
	return []tenon.Option{tenon.Observe(func(tenon.Event) {
		g.reached <- struct{}{}
		<-g.opened
	})}
}

var quiet = slog.New(slog.DiscardHandler)
