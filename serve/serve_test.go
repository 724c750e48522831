package serve

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/simdevice"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

// listen serves on loopback until stop, which returns Serve's error.
func (f *fixture) listen() (address string, stop func() error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(f.t, err)
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan error, 1)
	go func() { done <- f.Serve(ctx, l) }()
	return l.Addr().String(), func() error {
		cancel()
		return <-done
	}
}

// begin sends a request's header and the first bytes of its body, and returns a function that reads the response.
func begin(t *testing.T, address, body string, sent int) func() string {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", inferLine, len(body), body[:sent])
	must(t, err)
	return func() string {
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		must(t, err)
		return fmt.Sprint(response.StatusCode, " ", string(text))
	}
}

func TestShutdownAnswersTheRequestsInHand(t *testing.T) {
	g := newGate()
	f := start(t, Config{}, Model{Concurrency: 1, Options: g.options()}.with(scaler(2)))
	defer g.open()
	address, stop := f.listen()
	running, queued := begin(t, address, oneTwo, len(oneTwo)), begin(t, address, oneTwo, len(oneTwo))
	eventually(t, "two requests", func() bool { return f.endpoint().inHand.Load() == 2 })
	stopped := make(chan error, 1)
	go func() { stopped <- stop() }()
	eventually(t, "the shutdown", func() bool { return strings.Contains(f.log(), "shutting down") })
	if len(stopped) > 0 {
		t.Fatal("Serve has returned with requests in hand")
	}
	g.open()
	for _, got := range []string{running(), queued()} {
		if !strings.HasPrefix(got, "200") || !strings.Contains(got, "[2,4]") {
			t.Errorf("got %s", got)
		}
	}
	must(t, <-stopped)
}

func TestAStalledBodyTimesOut(t *testing.T) {
	f := start(t, Config{}, Model{}.with(scaler(2)))
	address, stop := f.listen()
	eventually(t, "the listener", func() bool { return strings.Contains(f.log(), "listening") })
	f.config.Timeout = 20 * time.Millisecond // for the body alone, so that a slow machine still reads the header
	if got, want := begin(t, address, oneTwo, 10)(), `408 {"error":"the body stalled, or did not arrive within the timeout of 20ms"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	f.expectMetric("requests_in_flight", "", 0)
	must(t, stop())
}

// Each client would hold up the exit for an hour.
func TestStalledClientsDoNotHoldUpTheExit(t *testing.T) {
	t.Parallel()
	f := start(t, Config{Timeout: time.Hour}, Model{}.with(spreader()))
	address, stop := f.listen()
	for _, sent := range []string{
		"POST /v2/models/m/inf",
		"GET /v2 HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\n",
		"POST /v2/models/absent/infer HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\n",
	} {
		conn, err := net.Dial("tcp", address)
		must(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, sent)
		must(t, err)
	}
	sending := begin(t, address, spread(1), 10)
	unread, err := (&http.Client{Transport: &http.Transport{DisableCompression: true}}).Post(
		"http://"+address+"/v2/models/m/infer", "", strings.NewReader(spread(1<<22)))
	must(t, err)
	defer unread.Body.Close()
	eventually(t, "two requests", func() bool { return f.endpoint().inHand.Load() == 2 })
	must(t, stop())
	must(t, f.Close())
	if got := sending(); !strings.HasPrefix(got, `503 {"error":"the server is stopping`) {
		t.Errorf("got %s", got)
	}
	if _, err := io.Copy(io.Discard, unread.Body); err == nil {
		t.Error("a response that was cut short seems whole")
	}
}

type failingDriver struct {
	simdevice.Driver
	broken bool
}

func (d *failingDriver) Read(to []byte, from backend.Span) error {
	if d.broken {
		return fmt.Errorf("illegal address: %w", backend.ErrDeviceLost)
	}
	return d.Driver.Read(to, from)
}

func TestALostDeviceEndsReadiness(t *testing.T) {
	driver := &failingDriver{Driver: simdevice.Driver{Size: 1 << 20}}
	device := backend.NewDevice(driver)
	onDevice := []tenon.Option{tenon.With(tenon.Extension{Backend: "sim", Kernels: simdevice.Kernels(), Device: device}), tenon.Place("sim")}
	b := onnxtest.New(21)
	b.Output("y", b.Op("Relu", nil, b.Input("x", tensor.Float32, "n", 2)))
	f := start(t, Config{}, Model{Options: onDevice}.with(b.Bytes()), Model{Name: "idle", Options: onDevice}.with(b.Bytes()), Model{Name: "host"}.with(b.Bytes()))
	f.expect(f.post(oneTwo), 200, "[1,2]")
	f.expect(f.get("/v2/health/ready"), 200, `"ready":true`)
	driver.broken = true
	f.expect(f.post(oneTwo), 503, "the device is lost")
	for path, status := range map[string]int{"health": 400, "models/m": 400, "models/idle": 400, "models/host": 200} {
		f.expect(f.get("/v2/"+path+"/ready"), status, fmt.Sprint(`"ready":`, status == 200))
	}
}

func TestAClosedServerIsLiveButNotReady(t *testing.T) {
	f := start(t, Config{}, Model{}.with(scaler(2)))
	must(t, f.Close())
	f.expect(f.post(oneTwo), 503, "closed")
	f.expect(f.get("/v2/health/ready"), 400, `"ready":false`)
	f.expect(f.get("/v2/models/m/ready"), 400, `"ready":false`)
	f.expect(f.get("/v2/health/live"), 200, `"live":true`)
}

func TestTheRootPackageLinksNoServer(t *testing.T) {
	for target, want := range map[string]bool{"..": false, ".": true} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", target).Output()
		must(t, err)
		for _, name := range []string{"net/http", "log/slog", "go.opentelemetry.io/otel/trace", "github.com/tenon/tenon/serve"} {
			if got := strings.Contains(string(out), "\n"+name+"\n"); got != want {
				t.Errorf("the package in %s depends on %s: %v, want %v", target, name, got, want)
			}
		}
	}
}

func TestWithTritonsClient(t *testing.T) {
	python := os.Getenv("TENON_CLIENTS_PYTHON")
	if python == "" {
		t.Skip("TENON_CLIENTS_PYTHON does not name a Python that has tritonclient, geventhttpclient, grpcio, protobuf and prometheus_client")
	}
	batched := patient
	batched.Name = "table"
	repository := tree("stored/1/model.onnx", "")
	repository["all/stored/config.pbtxt"] = &fstest.MapFile{Data: []byte(`max_batch_size: 8 dynamic_batching {} version_policy { specific { versions: 1 } }
		input { name: "x" data_type: TYPE_FP32 format: FORMAT_NHWC dims: 2 reshape { shape: 2 } optional: true }`)}
	repository["all/configured/1/model.onnx"] = &fstest.MapFile{Data: summer(1)}
	repository["all/configured/config.pbtxt"] = &fstest.MapFile{Data: []byte(`max_batch_size: 1 version_policy { all {} } sequence_batching {
		control_input { name: "x" control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_INT64 } }
		state { input_name: "total" output_name: "next" data_type: TYPE_INT64 dims: 1 initial_state { data_type: TYPE_INT64 dims: 1 zero_data: true name: "z" } } }`)}
	models := []Model{
		{Path: "all", FS: repository},
		batched.with(table()),
		Model{Name: "sum", Options: summing.Options}.with(summer(1)),
		Model{Name: "pets"}.with(classifier()),
		Model{Name: "scale", Version: "2"}.with(scaler(2)),
		Model{Name: "scale", Version: "3"}.with(scaler(3)),
		Model{Name: "a \"b\"\\\n{é}"}.with(scaler(1)),
	}
	for _, dtype := range tensor.DTypes() {
		if datatype, ok := wire.Datatype(dtype); ok {
			models = append(models, Model{Name: datatype}.with(echo(dtype)))
		}
	}
	address, stop := start(t, Config{MaxBodyBytes: 1 << 20, ModelControl: true}, models...).listen()
	secure := tlsFiles(t)
	secure.APIKeyFile = keyFile(t)
	certify(t, secure)
	secureAddress, stopSecure := start(t, secure, Model{}.with(scaler(2))).listen()
	out, err := exec.CommandContext(t.Context(), python, "testdata/triton_client.py", address, secureAddress, secure.TLSCertFile, key).CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Error(err)
	}
	must(t, stop())
	must(t, stopSecure())
}
