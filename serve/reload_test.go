package serve

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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

// watched serves a file, and is polled by hand.
type watched struct {
	*fixture
	watcher
}

func watch(t *testing.T, path string) *watched {
	return &watched{fixture: start(t, Config{}, Model{Name: "m", Path: path})}
}

// expectAfter polls, and then checks the answer to [1,2].
func (w *watched) expectAfter(polls int, want string) {
	w.t.Helper()
	for range polls {
		w.endpoint().poll(&w.watcher)
	}
	w.expect(w.post(oneTwo), 200, `"data":`+want)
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
	if n := strings.Count(w.log(), "reload failed"); n != 1 {
		t.Errorf("the failure is logged %d times, want once:\n%s", n, w.log())
	}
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
	if runtime.GOOS == "windows" {
		t.Skip("links need privileges on Windows")
	}
	t.Chdir(t.TempDir())
	for name, k := range map[string]float32{"a/m.onnx": 2, "b/m.onnx": 3, "new.onnx": 4} {
		put(t, name, scaler(k))
		must(t, os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
	}
	must(t, os.Symlink("a", "current"))
	w := watch(t, "current/m.onnx")
	must(t, os.Symlink("b", "next"))
	must(t, os.Rename("next", "current"))
	w.expectAfter(2, "[3,6]")
	must(t, os.Rename("new.onnx", "b/m.onnx"))
	w.expectAfter(2, "[4,8]")
}

func TestExternalDataIsWatched(t *testing.T) {
	t.Chdir(t.TempDir())
	reading := func(location string) []byte {
		b := onnxtest.New(21)
		b.Output("y", b.Op("Mul", nil, b.Input("x", tensor.Float32, "n", 2), b.External(location, 0, tensor.Float32, 2)))
		return b.Bytes()
	}
	weights := func(k float32) []byte { return tensor.Vector(k, k).Bytes() }
	put(t, "m/a.bin", weights(2))
	put(t, "m/m.onnx", reading("a.bin"))
	w := watch(t, "m/m.onnx")
	put(t, "m/a.bin", weights(3)[:4])
	w.expectAfter(2, "[2,4]")
	put(t, "m/a.bin", weights(3))
	w.expectAfter(2, "[3,6]")

	put(t, "m/m.onnx", reading("data/b.bin")) // it comes before its data
	w.expectAfter(2, "[3,6]")
	put(t, "m/data/b.bin", weights(0)) // room is made for the data, which is not yet written
	w.expectAfter(2, "[3,6]")
	put(t, "m/data/b.bin", weights(4))
	w.expectAfter(1, "[3,6]")
	w.expectAfter(1, "[4,8]")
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
	for turn := range 10 {
		put(t, path, scaler(float32(3-turn%2)))
		want := []string{"[3,6]", "[2,4]"}[turn%2]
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
