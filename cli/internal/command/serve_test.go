package command

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/serve"
	"github.com/tenon/tenon/tensor"
)

func inRepository(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	b.Output("y", b.Op("Neg", nil, b.Input("x", tensor.Int32, "n")))
	files := fstest.MapFS{"empty/notes.txt": {}}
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
		"all/a.onnx": "a:", "all/b/model.onnx": "b:", "all/b": "b:", "all/k=v.onnx": "k=v:", "n=all/a.onnx": "n:", "n:7=all/a.onnx": "n:7",
		"all":   "a: k=v: b: c:10 c:2",
		"all/c": "c:10 c:2",
		"empty": "the folder empty has no NAME.onnx, NAME/model.onnx or NAME/VERSION/model.onnx",
	} {
		models, err := findModels(arg, serve.Model{})
		var got []string
		for _, m := range models {
			got = append(got, m.Name+":"+m.Version)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", arg, got, want)
		}
	}
}

func TestServeAnswersUntilItIsStopped(t *testing.T) {
	inRepository(t)
	if got := serveCommand(nil).Flag("address").DefValue; got != "127.0.0.1:8000" {
		t.Errorf("the default address is %s, want loopback", got)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log, logged := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer logged.Close()
		code <- Execute(ctx, strings.Fields("serve all --address 127.0.0.1:0 --log-json --max-batch 4"), Streams{Out: io.Discard, Err: logged}, nil)
	}()
	var entry struct{ Address string }
	for lines := bufio.NewScanner(log); entry.Address == "" && lines.Scan(); {
		if err := json.Unmarshal(lines.Bytes(), &entry); err != nil {
			t.Fatalf("the log has %s", lines.Text())
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	response, err := http.Post(fmt.Sprintf("http://%s/v2/models/c/infer", entry.Address), "",
		strings.NewReader(`{"inputs":[{"name":"x","datatype":"INT32","shape":[1],"data":[5]}]}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	want := `{"model_name":"c","model_version":"10","outputs":[{"name":"y","datatype":"INT32","shape":[1],"data":[-5]}]}`
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != want {
		t.Errorf("got %s, %v, want %s", body, err, want)
	}
	if stop(); <-code != 0 {
		t.Error("the exit code is not 0")
	}
}
