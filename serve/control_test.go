package serve

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon"
)

const loadLine, unloadLine, indexLine = "POST /v2/repository/models/m/load", "POST /v2/repository/models/m/unload", "POST /v2/repository/index"

func TestControlIsOffUnlessAskedFor(t *testing.T) {
	f := start(t, Config{}, Model{}.with(scaler(2)))
	f.expect(f.send(t.Context(), loadLine, ""), 403, "--model-control")
	f.expect(f.send(t.Context(), unloadLine, ""), 403, "--model-control")
	f.expect(f.send(t.Context(), indexLine, ""), 200, `[{"name":"m","version":"1","state":"READY","reason":""}]`)
}

func TestModelsAreLoadedOnlyFromTheRepository(t *testing.T) {
	root := t.TempDir()
	put(t, filepath.Join(root, "outside.onnx"), scaler(9))
	put(t, filepath.Join(root, "all/m/1/model.onnx"), scaler(2))
	w := watched{start(t, Config{ModelControl: true}, Model{Path: filepath.Join(root, "all"), Poll: time.Hour})}
	expect := func(line, body string, status int, part string, header ...string) {
		t.Helper()
		w.expect(w.send(t.Context(), line, body, header...), status, part)
	}
	expect(unloadLine, "", 403, "cross-origin", "Sec-Fetch-Site", "cross-site")
	expect(unloadLine, `{"parameters": {"unload_dependents": true}}`, 200, "")
	w.poll(3)
	must(t, w.Reload())
	expect(inferLine, oneTwo, 404, "there is no model")
	expect(indexLine, "", 200, `[{"name":"m","version":"1","state":"UNAVAILABLE","reason":"unloaded"}]`)
	expect(indexLine, `{"ready": true}`, 200, `[]`)

	put(t, filepath.Join(root, "all/m/2/model.onnx"), scaler(3))
	put(t, filepath.Join(root, "all/new.onnx"), scaler(4))
	put(t, filepath.Join(root, "all/bad.onnx"), []byte("<html>"))
	expect(loadLine, `{"parameters": {"config": "{}"}}`, 400, "only from the repository")
	expect(loadLine, `{"parameters": {"file:1/model.onnx": "`+strings.Repeat("A", 1<<16)+`"}}`, 413, "only from the repository")
	expect("POST /v2/repository/models/..%2Foutside/load", "", 404, `has no model \"../outside\"`)
	expect("POST /v2/repository/models/bad/load", "", 400, "bad.onnx")
	expect("POST /v2/repository/models/absent/unload", "", 404, "has no model")
	expect(indexLine, "{}", 200, `{"name":"new","version":"1","state":"UNAVAILABLE","reason":"not loaded"}`)
	expect(loadLine, "", 200, "")
	expect("POST /v2/repository/models/new/load", "", 200, "")
	expect(inferLine, oneTwo, 200, "[3,6]")
	expect("POST /v2/models/new/infer", oneTwo, 200, "[4,8]")
	w.expectListing(3, "m:2 new:1")
}

func TestTheConfigIsCompleted(t *testing.T) {
	f := start(t, Config{}, Model{Name: "plain"}.with(scaler(2)), Model{Name: "batched", MaxBatch: 4, BatchDelay: time.Millisecond}.with(scaler(2)),
		Model{Name: "sum", Options: summing.Options}.with(summer(1)),
		Model{Path: "all", FS: tree("m/1/model.onnx", `max_batch_size: 8 input { name: "x" data_type: TYPE_FP32 format: FORMAT_NHWC dims: 2 }`)})
	for model, parts := range map[string][]string{
		"plain":   {`"max_batch_size":0,"input":[{"name":"x","data_type":"TYPE_FP32","format":"FORMAT_NONE","dims":[-1,2],`},
		"batched": {`"max_batch_size":4,`, `"dims":[2],`, `"dynamic_batching":{"max_queue_delay_microseconds":1000}`},
		"sum":     {`"sequence_batching":{"max_sequence_idle_microseconds":60000000,`},
		"m":       {`"format":"FORMAT_NHWC","dims":[2],`, `"output":[{"name":"y","data_type":"TYPE_FP32","dims":[2],`},
	} {
		for _, part := range parts {
			f.expect(f.get("/v2/models/"+model+"/config"), 200, part)
		}
	}
}

func TestStatisticsCountRowsRunsAndFailures(t *testing.T) {
	f := start(t, Config{}, patient.with(scaler(2)), Model{Version: "0"}.with(scaler(2)))
	a, b := f.begin(t.Context(), oneTwo), f.begin(t.Context(), request("FP32", "[3,2]", "[4,3,5,6,8,7]"))
	a()
	b()
	f.post("<html>")
	for _, part := range []string{`"inference_count":4,"execution_count":1,`, `"success":{"count":2,`, `"fail":{"count":1,`, `"queue":{"count":2,`, `"batch_stats":[{"batch_size":4,`} {
		f.expect(f.get("/v2/models/m/versions/1/stats"), 200, part)
	}
	f.expect(f.get("/v2/models/m/stats"), 200, `{"model_stats":[{"name":"m","version":"0","last_inference":0,`)
	f.expect(f.get("/v2/models/stats"), 200, `{"name":"m","version":"1",`)
	f.expect(f.get("/v2/models/m/versions/2/stats"), 404, "has no version")
}

func TestAnOpenModelStaysItsCallers(t *testing.T) {
	for batched, options := range map[bool][]tenon.Option{false: nil, true: {tenon.Batchable()}} {
		model, err := tenon.OpenBytes(scaler(2), options...)
		must(t, err)
		defer model.Close()
		f := start(t, Config{ModelControl: true}, Model{Name: "m", Opened: model, MaxBatch: 4})
		must(t, f.Reload())
		f.expect(f.post(oneTwo), 200, "[2,4]")
		f.expect(f.send(t.Context(), unloadLine, ""), 200, "")
		f.expect(f.post(oneTwo), 404, "")
		f.expect(f.send(t.Context(), loadLine, ""), 200, "")
		f.expect(f.post(oneTwo), 200, "[2,4]")
		if !strings.Contains(f.log(), fmt.Sprint("batching=", batched)) {
			t.Errorf("the log is:\n%s", f.log())
		}
		must(t, f.Close())
		if _, err := model.Run(t.Context(), nil); !strings.Contains(fmt.Sprint(err), "got nothing") {
			t.Errorf("a run after the server has closed gives %v", err)
		}
		if _, err := New(Config{}, Model{Opened: model}); !strings.Contains(fmt.Sprint(err), "needs a Name") {
			t.Errorf("got %v", err)
		}
	}
}
