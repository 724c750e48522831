package command

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/serve"
	"github.com/tenon/tenon/tensor"
)

func inRepository(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	b.Output("y", b.Op("Neg", nil, b.Input("x", tensor.Int32, "n")))
	files := fstest.MapFS{}
	for _, name := range []string{"a.onnx", "b/model.onnx", "c/2/model.onnx", "c/10/model.onnx", "..data/model.onnx", "k=v.onnx"} {
		files["all/"+name] = &fstest.MapFile{Data: b.Bytes()}
	}
	if err := os.CopyFS(".", files); err != nil {
		t.Fatal(err)
	}
}

func TestServeNamesItsModels(t *testing.T) {
	inRepository(t)
	for arg, want := range map[string]string{
		"all/a.onnx": ": all/a.onnx", "all/k=v.onnx": ": all/k=v.onnx", "n=all/a.onnx": "n: all/a.onnx", "n:7=all/a.onnx": "n:7 all/a.onnx",
	} {
		if m := modelOf(arg, serve.Model{}); m.Name+":"+m.Version+" "+m.Path != want {
			t.Errorf("%s: got %+v, want %s", arg, m, want)
		}
	}
}

// startServing runs the command until the test ends, and returns a function that posts to a model.
func startServing(t *testing.T, args string) (infer func(model, body string) string) {
	log, logged := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer logged.Close()
		code <- Execute(t.Context(), strings.Fields("serve --address 127.0.0.1:0 --log-json "+args), Streams{Out: io.Discard, Err: logged}, nil)
	}()
	t.Cleanup(func() {
		if <-code != 0 {
			t.Error("the exit code is not 0")
		}
	})
	var entry struct{ Address string }
	for lines := bufio.NewScanner(log); entry.Address == "" && lines.Scan(); {
		if err := json.Unmarshal(lines.Bytes(), &entry); err != nil {
			t.Fatalf("the log has %s", lines.Text())
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return func(model, body string) string {
		response, err := http.Post(fmt.Sprintf("http://%s/v2/models/%s/infer", entry.Address, model), "", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
}

const five = `"inputs":[{"name":"x","datatype":"INT32","shape":[1],"data":[5]}]}`

func TestServeAnswersUntilItIsStopped(t *testing.T) {
	inRepository(t)
	if got := serveCommand(nil).Flag("address").DefValue; got != "127.0.0.1:8000" {
		t.Errorf("the default address is %s, want loopback", got)
	}
	got := startServing(t, "all --max-batch 4")("c", "{"+five)
	if want := `{"model_name":"c","model_version":"10","outputs":[{"name":"y","datatype":"INT32","shape":[1],"data":[-5]}]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestServeTakesLimitsAndFeedback(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	sum := b.Op("Add", nil, b.Input("x", tensor.Int32, "n"), b.Input("total", tensor.Int32, "n"))
	b.Output("next", sum)
	b.Output("y", b.Op("Neg", nil, sum))
	if err := os.WriteFile("m.onnx", b.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	infer := startServing(t, "m.onnx --feedback next=total --max-sequences 1 --max-tensor-bytes 1KiB --max-memory 1MB")
	zeros := func(n int) string {
		return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":"INT32","shape":[%d],"data":[0%s]}]}`, n, strings.Repeat(",0", n-1))
	}
	for _, c := range [][2]string{
		{`{"parameters":{"sequence_id":1,"sequence_start":true},` + five, "[-5]"},
		{`{"parameters":{"sequence_id":1},` + five, "[-10]"},
		{`{"parameters":{"sequence_id":2,"sequence_start":true},` + five, "limit of 1 live sequences"},
		{zeros(1000), "want at most 1024 (Limits.TensorBytes)"},
		{zeros(300_000), "limit of 1000000"},
	} {
		if got := infer("m", c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("got %s, want %s", got, c[1])
		}
	}
}

func TestServeReloadsOnAHangup(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no SIGHUP")
	}
	inRepository(t)
	infer := startServing(t, "all --poll 0")
	if err := os.Rename("all/c/2", "all/c/11"); err != nil {
		t.Fatal(err)
	}
	self, err := os.FindProcess(os.Getpid())
	if err != nil || self.Signal(syscall.SIGHUP) != nil {
		t.Fatal("no signal could be sent", err)
	}
	for tries := 0; !strings.Contains(infer("c", "{"+five), `"model_version":"11"`); tries++ {
		if tries == 10_000 {
			t.Fatal("the new version is not served")
		}
		time.Sleep(time.Millisecond)
	}
}

// The model is absent, so the command stops before it listens, whatever the guard says.
func TestServeBeyondLoopbackTakesKeysOrAFlag(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("keys", []byte("s3cret"), 0o600); err != nil {
		t.Fatal(err)
	}
	const guarded, passed = "is beyond loopback", "absent.onnx"
	for args, want := range map[string]string{
		"--address :0": guarded, "--address 0.0.0.0:0": guarded, "--address [::]:0": guarded, "--address 192.0.2.1:0": guarded, "--address=": guarded,
		"--address :0 --allow-unauthenticated=false": guarded,
		"--address :0 --allow-unauthenticated":       passed,
		"--address :0 --api-key-file keys":           passed,
		"--address localhost:0":                      passed, "--address 127.0.0.2:0": passed, "--address [::1]:0": passed,
		"--address :0 --api-key-file missing": "reading the API keys",
		"--api-key-file=":                     "--api-key-file is empty",
		"--address 8000":                      "want HOST:PORT",
	} {
		if _, err := execute(t, "serve absent.onnx "+args); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", args, err, want)
		}
	}
}

func TestServeSendsItsSpansBeforeItExits(t *testing.T) {
	inRepository(t)
	received := make(chan string, 10)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- r.URL.Path + string(body)
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL+"/spans")
	t.Setenv("OTEL_SERVICE_NAME", "ranking")
	t.Run("serving", func(t *testing.T) { startServing(t, "all")("c", "{"+five) })
	if len(received) == 0 {
		t.Fatal("no spans were sent")
	}
	if got := <-received; !regexp.MustCompile(`(?s)^/spans.*ranking.*queue.*run.*/infer`).MatchString(got) {
		t.Errorf("got %q", got)
	}
}
