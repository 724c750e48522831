package serve

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// tree has a model that doubles at each of the paths, and a config for model m unless that is empty.
func tree(paths, config string) fstest.MapFS {
	files := fstest.MapFS{}
	for name := range strings.FieldsSeq(paths) {
		files["all/"+name] = &fstest.MapFile{Data: scaler(2)}
	}
	if config != "" {
		files["all/m/config.pbtxt"] = &fstest.MapFile{Data: []byte(config)}
	}
	return files
}

func (s *Server) listing() string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(s.models)) {
		names = append(names, name+":"+strings.Join(s.versionsOf(name), ","))
	}
	return strings.Join(names, " ")
}

func TestWhatAFolderServes(t *testing.T) {
	const versions = "m/1/model.onnx m/2/model.onnx m/10/model.onnx m/011/model.onnx m/12b/model.onnx m/-13/model.onnx"
	const usual = "\ufeff# exported\r\nname: 'm'\r\nplatform: \"onnxruntime_onnx\"\r\nmax_batch_size : 8\r\n" +
		`input [ { name: "x" data_type: TYPE_FP32 format: FORMAT_NONE dims: [ 2 ] } ], output { name: "y"; data_type: 11 dims: 2 label_filename: "l" }
		instance_group [ { count: 2 kind: KIND_GPU gpus: [0, 1] } ] dynamic_batching < preferred_batch_size: [4] >
		parameters { key: "intra_op_thread_count" value: { string_value: "}" } } optimization { graph: { level: -1 } }`
	for _, c := range []struct{ path, files, config, want string }{
		{"all", "a.onnx b/model.onnx c/2/model.onnx ..data/model.onnx d/notes.txt 7/1/model.onnx", "", "7:1 a:1 b:1 c:2"},
		{"all/b", "b/model.onnx", "", "b:1"},
		{"all", versions, "", "m:10"},
		{"all/m", "m/2/model.onnx m/10/model.onnx m/011/model.onnx", "", "m:10"},
		{"all/m/2", versions, "", "m:2"},
		{"all/m/2/model.onnx", versions, "", "m:2"},
		{"all/m/3/model.onnx/model.onnx", "m/3/model.onnx/model.onnx", "", "m:3"},
		{"all", "m/01/model.onnx m/2/model.onnx", "", "m:2"},
		{"all", "m/3/model.onnx/model.onnx", "", "m:3"},
		{"all", versions, usual, "m:10"},
		{"all/m", versions, "version_policy: { all: {} }", "m:1,2,10"},
		{"all", versions, "version_policy {}", "m:1,2,10"},
		{"all", versions, "version_policy { latest { num_versions: 2 } }", "m:2,10"},
		{"all", versions, "version_policy: { specific: { versions: [2, 5] versions: 1 } }", "m:1,2"},
		{"all", versions, "# version_policy: { all: {} }", "m:10"},
		{"all", "m/1/net.onnx", `default_model_filename: "net" ".onnx"`, "m:1"},
		{"all", "m/1/net/model.onnx", `default_model_filename: "net"`, "m:1"},

		{"all", "d/notes.txt m/01/model.onnx", "", "the folder all has no NAME.onnx"},
		{"all", "a.onnx a/model.onnx", "", "both all/a.onnx and a folder give this name"},
		{"all", "m/1/model.onnx m/2/notes.txt", "", "all/m/2/model.onnx"},
		{"all", versions, `default_model_filename: "net.onnx"`, "all/m/10/net.onnx"},
		{"all", versions, `default_model_filename: "../1/model.onnx"`, "want a path inside"},
		{"all", versions, "version_policy { specific { versions: 5 } }", "no version that its version_policy allows"},
		{"all", versions, "version_policy { all {} latest {} }", "several of latest, all and specific"},
		{"all", versions, "version_policy { all {}", "config.pbtxt is malformed"},
		{"all", versions, "\nversion_polcy { all {} }", "(line 2:1): unknown field: version_polcy"},
		{"all", versions, `name: "other"`, `want that of its folder, "m"`},
		{"all", versions, `platform: "ensemble"`, `platform is "ensemble"`},
		{"all", versions, `backend: "python"`, `backend is "python"`},
		{"all", versions, `batch_input { target_name: "n" }`, "unknown field: batch_input"},
		{"all", versions, `cc_model_filenames { key: "9.0" value: "b.onnx" }`, "unknown field: cc_model_filenames"},
		{"all", versions, `model_transaction_policy { decoupled: true }`, "decoupled models are not supported"},
		{"all", versions, `sequence_batching { iterative_sequence: true }`, "iterative_sequence is not supported"},
		{"all", versions, `sequence_batching { control_input { name: "s" control {} } }`, `control_input "s" needs one control`},
		{"all", versions, `input { name: "x" allow_ragged_batch: true }`, "are not supported"},
		{"all", versions, `input { name: "x" data_type: TYPE_INT8 }`, `gives input "x" as int8, but the model has float32`},
		{"all", versions, `output { name: "z" }`, `names output "z", which the model lacks`},
		{"all", versions, `input { name: "x" dims: [-1, 2] reshape { shape: 2 } }`, "want as many -1 in each"},
	} {
		s, err := New(Config{Logger: quiet}, Model{Path: c.path, FS: tree(c.files, c.config)})
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s with %q: got %v, want %s", c.files, c.config, err, c.want)
			}
			continue
		}
		if got := s.listing(); got != c.want {
			t.Errorf("%s in %s with %q: got %s, want %s", c.path, c.files, c.config, got, c.want)
		}
		must(t, s.Close())
	}
}

func TestAConfigShapesAndPicksTensors(t *testing.T) {
	b := onnxtest.New(21)
	x := b.Input("x", tensor.Float32, "n")
	b.Output("y", b.Op("Neg", nil, x))
	b.Output("unlisted", b.Op("Abs", nil, x))
	files := tree("", `max_batch_size: 4 dynamic_batching {}
		input { name: "x" data_type: TYPE_FP32 dims: 1 reshape { shape: [] } }
		output { name: "y" data_type: TYPE_FP32 dims: [1, 1] reshape {} }`)
	files["all/m/1/model.onnx"] = &fstest.MapFile{Data: b.Bytes()}
	f := start(t, Config{}, Model{Path: "all", FS: files})
	f.expect(f.post(request("FP32", "[2,1]", "[1,2]")), 200, `"outputs":[{"name":"y","datatype":"FP32","shape":[2,1,1],"data":[-1,-2]}]}`)
	f.expect(f.post(oneTwo), 400, "want the shape [-1 1] that config.pbtxt gives")
	f.expect(f.get("/v2/models/m"), 200, `"shape":[-1,1]}],"outputs":[{"name":"y","datatype":"FP32","shape":[-1,1,1]}]`)
	if got := f.endpoint().newest.Load().maxBatch; got != 4 {
		t.Errorf("a batch has up to %d rows, want 4", got)
	}
}

func (w watched) expectListing(polls int, want string) {
	w.t.Helper()
	w.poll(polls)
	if got := w.listing(); got != want {
		w.t.Errorf("it serves %s, want %s\n%s", got, want, w.log())
	}
}

func TestVersionsAndModelsComeAndGo(t *testing.T) {
	t.Chdir(t.TempDir())
	put(t, "all/m/1/model.onnx", scaler(1))
	w := watch(t, "all")
	put(t, "all/m/2/model.onnx", scaler(2)[:20])
	w.expectListing(4, "m:1")
	put(t, "all/m/2/model.onnx", scaler(2))
	put(t, "all/n.onnx", scaler(5))
	w.expectListing(2, "m:2 n:1")
	w.expectAfter(0, "[2,4]")

	put(t, "all/m/config.pbtxt", []byte("version_policy { all {"))
	w.expectListing(4, "m:2 n:1")
	w.expectLog("config.pbtxt is malformed", 1)
	put(t, "all/m/config.pbtxt", []byte("version_policy { all {} }"))
	w.expectListing(2, "m:1,2 n:1")
	put(t, "all/m/3/model.onnx", nil)
	must(t, os.RemoveAll("all/m/2"))
	must(t, os.Remove("all/n.onnx"))
	w.expectListing(1, "m:1,2 n:1")
	w.expectListing(1, "m:1")
	w.expectAfter(0, "[1,2]")

	must(t, os.Rename("all", "unmounted"))
	w.expectListing(3, "m:1")
	must(t, os.Mkdir("all", 0o777))
	w.expectListing(2, "")
	w.expect(w.post(oneTwo), 404, "there is no model")
}

func TestANewVersionOfSeveralFilesMustComeWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	putPair(t, "all/m/1/model.onnx", 1, 0)
	w := watch(t, "all")
	putPair(t, "all/m/2", 0, 20) // a download that has made room, and stalled
	w.expectAfter(5, "[1,2]")
	w.expectLog("waiting for a SHA256SUMS", 1)
	put(t, "all/m/2/w.bin", weights(1)) // a copy of the last version, to be written over
	w.expectAfter(5, "[1,2]")
	put(t, "all/m/config.pbtxt", []byte("{")) // a fault in between does not make the folder new
	w.poll(2)
	must(t, os.Remove("all/m/config.pbtxt"))
	w.expectAfter(5, "[1,2]")
	put(t, "all/m/2/w.bin", weights(2))
	put(t, "all/m/2/SHA256SUMS", sums(2, 20))
	w.expectAfter(2, "[22,24]")

	putPair(t, "all/m/staged", 3, 30)
	w.expectListing(3, "m:2")
	must(t, os.Rename("all/m/staged", "all/m/3"))
	w.expectAfter(4, "[33,36]")
	must(t, os.RemoveAll("all/m/3"))
	must(t, os.RemoveAll("all/m/2"))
	w.expectAfter(4, "[1,2]")

	// A model that has been unloaded does not come back with the weights that it left.
	must(t, os.RemoveAll("all/m"))
	putPair(t, "staged", 4, 0)
	must(t, os.Rename("staged", "all/n"))
	w.expectListing(4, "n:1")
	must(t, os.Remove("all/n/model.onnx"))
	w.expectListing(2, "")
	put(t, "all/n/model.onnx", reading("w.bin", 50))
	w.expectListing(5, "")
}

// tick waits until the file system's clock, which may be coarse, has moved on.
func tick(t *testing.T) {
	t.Helper()
	now := func() time.Time {
		must(t, os.WriteFile("clock", []byte("."), 0o666))
		info, err := os.Stat("clock")
		must(t, err)
		return info.ModTime()
	}
	start := now()
	eventually(t, "a later time", func() bool { return now().After(start) })
}

func TestANewFolderThatWasFilledInPlaceWaits(t *testing.T) {
	for name, then := range map[string]func(folder string) error{
		"and left":        func(string) error { return nil },
		"and given modes": func(folder string) error { return errors.Join(os.Chmod(folder, 0o755), os.Chmod("all", 0o755)) },
		"beside others":   func(string) error { return errors.Join(os.Mkdir("all/notes", 0o777), os.Mkdir("notes", 0o777)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			putPair(t, "all/m/1", 1, 0)
			w := watch(t, "all")
			for _, folder := range []string{"all/m/2", "all/n/1"} {
				putPair(t, folder, 1, 0) // a copy of the last version, whose weights are yet to be replaced
				tick(t)
				put(t, folder+"/model.onnx", reading("w.bin", 20))
				tick(t)
				must(t, then(folder))
				w.expectListing(5, "m:1")
				must(t, errors.Join(os.RemoveAll("all/notes"), os.RemoveAll("notes")))
			}
			w.expectLog("written in place", 2)
		})
	}
}

func TestARenamedFolderMayHaveTheOldOnesInode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows gives a new folder a new identity")
	}
	t.Chdir(t.TempDir())
	putPair(t, "all/m/1", 1, 0)
	w := watch(t, "all")
	must(t, os.Rename("all/m/1", "staged"))
	putPair(t, "staged", 2, 20)
	tick(t)
	must(t, os.Rename("staged", "all/m/1"))
	w.expectAfter(4, "[22,24]")
}

func TestALinkFarAboveBringsAWholeRepository(t *testing.T) {
	needLinks(t)
	t.Chdir(t.TempDir())
	putPair(t, "all/..1/m/1", 1, 0)
	swapLink(t, "all/..data", "..1")
	swapLink(t, "all/m", "..data/m")
	w := watch(t, "all")
	tick(t)
	putPair(t, "all/..2/m/2", 0, 20) // its zeros are meant
	swapLink(t, "all/..data", "..2")
	w.expectAfter(4, "[20,20]")
}

func TestANameIsNotForAFolder(t *testing.T) {
	_, err := New(Config{Logger: quiet}, Model{Name: "n", Path: "all", FS: tree("a.onnx", "")})
	if !strings.Contains(fmt.Sprint(err), "whose models name themselves") {
		t.Errorf("got %v", err)
	}
}
