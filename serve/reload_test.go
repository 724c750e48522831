package serve

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// clock gives each write a time of its own, which a file system's coarse clock may not.
var clock atomic.Int64

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, data, 0o666))
	must(t, os.Chtimes(path, time.Time{}, time.Unix(1e9+clock.Add(2), 0)))
}

// watched serves a file or folder, and is polled by hand.
type watched struct{ *fixture }

func watch(t *testing.T, path string) watched {
	return watched{start(t, Config{}, Model{Path: path, Poll: time.Hour})}
}

func (w watched) poll(times int) {
	for range times {
		_ = w.sources[0].update(false)
	}
}

// expectAfter polls, and then checks the answer to [1,2].
func (w watched) expectAfter(polls int, want string) {
	w.t.Helper()
	w.poll(polls)
	w.expect(w.post(oneTwo), 200, `"data":`+want)
}

func (w watched) expectLog(part string, times int) {
	w.t.Helper()
	if n := strings.Count(w.log(), part); n != times {
		w.t.Errorf("%q is logged %d times, want %d:\n%s", part, n, times, w.log())
	}
}

func needLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need privileges on Windows")
	}
}

func swapLink(t *testing.T, link, target string) {
	t.Helper()
	must(t, os.Symlink(target, link+".next"))
	must(t, os.Rename(link+".next", link))
}

func TestAFileIsLoadedOnceItIsWholeAndStill(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.onnx")
	put(t, path, scaler(2))
	w := watch(t, path)
	w.expectAfter(3, "[2,4]")
	w.expectMetric("reloads_total", `,result="success"`, 0)

	next := scaler(3)
	for n := range next { // a slow copy, which is not tried while it moves
		put(t, path, next[:n])
		w.expectAfter(1, "[2,4]")
	}
	w.expectMetric("reloads_total", `,result="failure"`, 0)
	put(t, path, next[:len(next)/2]) // it stalls
	w.expectAfter(8, "[2,4]")
	w.expectMetric("reloads_total", `,result="failure"`, 3)
	w.expectLog("reload failed", 1)
	put(t, path, next)
	w.expectAfter(1, "[2,4]")
	w.expectAfter(1, "[3,6]")

	must(t, os.Remove(path))
	w.expectAfter(2, "[3,6]")
	put(t, path, echo(tensor.Complex64)) // it opens, but cannot be served
	w.expectAfter(2, "[3,6]")
	w.expect(w.get("/v2/models/m/ready"), 200, `"ready":true`)
	w.expectMetric("reloads_total", `,result="success"`, 1)
}

func TestAnotherFileOfTheSameSizeAndTimeIsLoaded(t *testing.T) {
	needLinks(t)
	t.Chdir(t.TempDir())
	for name, k := range map[string]float32{"a/m.onnx": 2, "b/m.onnx": 3, "new.onnx": 4} {
		put(t, name, scaler(k))
		must(t, os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
	}
	must(t, os.Symlink("a", "current"))
	w := watch(t, "current/m.onnx")
	swapLink(t, "current", "b")
	w.expectAfter(2, "[3,6]")
	must(t, os.Rename("new.onnx", "b/m.onnx"))
	w.expectAfter(2, "[4,8]")
}

// reading gives y = weights*x + bias, with the weights in another file.
func reading(location string, bias float32) []byte {
	b := onnxtest.New(21)
	scaled := b.Op("Mul", nil, b.Input("x", tensor.Float32, "n", 2), b.External(location, 0, tensor.Float32, 2))
	b.Output("y", b.Op("Add", nil, scaled, b.Constant(tensor.Scalar(bias))))
	return b.Bytes()
}

func weights(k float32) []byte { return tensor.Vector(k, k).Bytes() }

// putPair writes a model of two files into a folder.
func putPair(t *testing.T, folder string, k, bias float32) {
	t.Helper()
	put(t, folder+"/w.bin", weights(k))
	put(t, folder+"/model.onnx", reading("w.bin", bias))
}

func sums(k, bias float32) []byte {
	return fmt.Appendf(nil, "\ufeff%X *model.onnx\r\n%x  ./w.bin\r\n", sha256.Sum256(reading("w.bin", bias)), sha256.Sum256(weights(k)))
}

func TestFilesWrittenInPlaceWaitForProof(t *testing.T) {
	for name, write := range map[string]func(t *testing.T, path string, data []byte){
		"overwritten": put,
		"renamed one by one": func(t *testing.T, path string, data []byte) {
			put(t, "next", data)
			must(t, os.Rename("next", path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			putPair(t, "m", 2, 0)
			w := watch(t, "m/model.onnx")
			write(t, "m/model.onnx", reading("w.bin", 100))
			w.expectAfter(2*maxPatience, "[2,4]")
			w.expectLog("waiting for a SHA256SUMS", 1)
			write(t, "m/w.bin", weights(0))
			w.expectAfter(3, "[2,4]")
			write(t, "m/SHA256SUMS", sums(3, 100))
			w.expectAfter(3, "[2,4]")
			w.expectLog("waiting for w.bin to match its checksum", 1)
			if w.Reload() == nil {
				t.Error("a reload passes over a wrong checksum")
			}
			if _, err := New(Config{Logger: quiet}, Model{Path: "m"}); err == nil {
				t.Error("a start passes over a wrong checksum")
			}
			write(t, "m/w.bin", weights(3))
			w.expectAfter(2, "[103,106]")

			must(t, os.Remove("m/SHA256SUMS"))
			write(t, "m/w.bin", weights(4)) // the weights may come first, too
			w.expectAfter(3, "[103,106]")
			must(t, w.Reload())
			w.expectAfter(0, "[104,108]")
		})
	}
}

func TestAGraphMayGiveItsDatasChecksum(t *testing.T) {
	t.Chdir(t.TempDir())
	putPair(t, "m", 2, 0)
	w := watch(t, "m/model.onnx")
	field := func(number protowire.Number, parts ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(parts, nil))
	}
	entry := func(key, value string) []byte { return field(13, field(1, []byte(key)), field(2, []byte(value))) }
	const dimsTypeAndLocation = "\x08\x02\x10\x01\x70\x01"
	unused := field(5, []byte(dimsTypeAndLocation), field(8, []byte("unused")),
		entry("location", "w.bin"), entry("checksum", fmt.Sprintf("%x", sha1.Sum(weights(3)))))
	put(t, "m/model.onnx", append(field(7, unused), reading("w.bin", 100)...))
	w.expectAfter(3, "[2,4]")
	w.expectLog("waiting for w.bin to match its checksum in model.onnx", 1)
	put(t, "m/w.bin", weights(3))
	w.expectAfter(2, "[103,106]")
}

func TestDataOfANewNameMayComeBeforeItsGraph(t *testing.T) {
	t.Chdir(t.TempDir())
	putPair(t, "m", 2, 0)
	w := watch(t, "m/model.onnx")
	put(t, "m/data/b.bin", weights(3))
	put(t, "m/model.onnx", reading("data/b.bin", 10))
	w.expectAfter(4, "[13,16]")
	put(t, "m/model.onnx", reading("w.bin", 20)) // whose file is left from before
	w.expectAfter(4, "[13,16]")
	put(t, "m/c.bin", weights(0)) // room is made for the data, which is not yet written
	put(t, "m/model.onnx", reading("c.bin", 30))
	w.expectAfter(4, "[13,16]")
}

func TestAFolderOrALinkBringsAWholeModel(t *testing.T) {
	needLinks(t)
	t.Chdir(t.TempDir())
	putPair(t, "m", 2, 0)
	w := watch(t, "m/model.onnx")
	putPair(t, "staged", 3, 10)
	must(t, os.Rename("m", "old"))
	w.expectAfter(3, "[2,4]")
	must(t, os.Rename("staged", "m"))
	w.expectAfter(2, "[13,16]")

	putPair(t, "pruned", 0, 20) // its zeros are meant
	must(t, os.RemoveAll("m"))
	swapLink(t, "m", "pruned")
	w.expectAfter(2, "[20,20]")

	// Kubernetes swaps one link, through which each file's own leads.
	putPair(t, "volume/..1", 4, 0)
	putPair(t, "volume/..2", 5, 10)
	putPair(t, "volume/..3", 6, 20)
	swapLink(t, "volume/..data", "..1")
	swapLink(t, "volume/model.onnx", "..data/model.onnx")
	swapLink(t, "volume/w.bin", "..data/w.bin")
	swapLink(t, "m", "volume")
	w.expectAfter(2, "[4,8]")
	swapLink(t, "volume/..data", "..2")
	w.expectAfter(2, "[15,20]")
	swapLink(t, "volume/model.onnx", "..3/model.onnx") // without its weights
	w.expectAfter(3, "[15,20]")
}

func TestOneFileWithAGapOfZerosWaits(t *testing.T) {
	t.Chdir(t.TempDir())
	// The answer is x times the element in the middle of a table.
	model := func(k float32, gap int) []byte {
		table := slices.Repeat([]float32{k}, 1<<14)
		clear(table[len(table)/2:][:gap])
		b := onnxtest.New(21)
		middle := b.Op("Gather", nil, b.Constant(tensor.Vector(table...)), b.Constant(tensor.Scalar(int64(len(table)/2))))
		b.Output("y", b.Op("Add", nil, b.Op("Mul", nil, b.Input("x", tensor.Float32, "n", 2), middle), b.Constant(tensor.Scalar(k))))
		return b.Bytes()
	}
	put(t, "m.onnx", model(2, 0))
	w := watch(t, "m.onnx")
	put(t, "m.onnx", model(3, 4096))
	w.expectAfter(3, "[4,6]")
	w.expectLog("m.onnx has a run of zeros", 1)
	put(t, "m.onnx", model(3, 0))
	w.expectAfter(2, "[6,9]")

	must(t, os.Rename("m.onnx", "old.onnx"))
	must(t, os.WriteFile("m.onnx", model(4, 4096), 0o666))
	tick(t)
	put(t, "m.onnx.progress", nil)
	w.expectAfter(3, "[6,9]")

	put(t, "next", model(4, 4096))
	must(t, os.Rename("next", "m.onnx"))
	w.expectAfter(2, "[4,4]")
	put(t, "m.onnx", model(5, 4096)) // such zeros are now usual
	w.expectAfter(2, "[5,5]")
}

func TestReloadingUnderLoadLosesNoRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.onnx")
	put(t, path, scaler(2))
	f := start(t, Config{}, Model{Name: "m", Path: path, Poll: time.Millisecond, MaxBatch: 4})
	var callers sync.WaitGroup
	var done atomic.Bool
	defer callers.Wait()
	defer done.Store(true)
	for range 4 {
		callers.Go(func() {
			for !done.Load() {
				if body := f.post(oneTwo).Body.String(); !strings.Contains(body, "[2,4]") && !strings.Contains(body, "[3,6]") {
					t.Errorf("got %s, want the answer of either model", body)
					return
				}
				time.Sleep(50 * time.Microsecond)
			}
		})
	}
	for round := range 10 {
		put(t, path, scaler(float32(3-round%2)))
		want := []string{"[3,6]", "[2,4]"}[round%2]
		eventually(t, want, func() bool { return strings.Contains(f.post(oneTwo).Body.String(), want) })
	}
}

func TestReloadSaysWhatFailed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.onnx")
	put(t, path, scaler(2))
	w := watch(t, path)
	put(t, path, nil)
	if err := w.Reload(); err == nil || !strings.Contains(err.Error(), `model "m": `+path) {
		t.Errorf("got %v, want an error that names the model and its file", err)
	}
	w.expectAfter(0, "[2,4]")
}
