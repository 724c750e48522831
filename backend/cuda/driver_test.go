package cuda

import (
	_ "embed"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

//go:embed testdata/test.ptx
var testPTX string

func testImage() (string, error) { return testPTX, nil }

// rig is a GPU, or the first device of testdata/mock.c, which fails to close if anything has leaked.
type rig struct {
	*backend.Device
	t        testing.TB
	driver   *driver
	function *function
}

func needDriver(t testing.TB) *Device {
	device, err := Find("")
	if errors.Is(err, ErrUnavailable) && os.Getenv("TENON_NEED_CUDA") == "" {
		t.Skip(err)
	}
	must(t, err)
	return device
}

func newRig(t testing.TB, device *Device) rig {
	d, target, err := open(device)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	r := rig{Device: d, t: t, driver: target.(*driver)}
	r.function = r.load("affine")
	return r
}

func openRig(t testing.TB) rig { return newRig(t, needDriver(t)) }

func openMock(t *testing.T) rig {
	if needDriver(t).Name != "Mock" {
		t.Skip("the driver is a real one; `bash .ci/run cuda` puts the mock in its place")
	}
	return openRig(t)
}

func (r rig) load(entry string) *function {
	f, err := r.driver.function("test", entry, testImage)
	must(r.t, err)
	return f
}

// affine is y = y*times + x + plus.
func (r rig) affine(x, y backend.Span, times, plus uint32) backend.Work {
	count := y.Size / 4
	task := &gpu.Task{Function: r.function, Groups: (count + 1) / 2, Group: 2, Params: tensor.Vector(uint32(count), times, plus).Bytes()}
	return backend.Work{Task: task, Reads: []backend.Span{x}, Writes: []backend.Span{y}}
}

func (r rig) upload(values ...uint32) backend.Span {
	span, bytes := r.NewBuffer(4*len(values)).Span(), tensor.Vector(values...).Clone().Bytes()
	if err := r.Write(span, bytes); err != nil {
		r.t.Error(err)
	}
	clear(bytes)
	return span
}

func (r rig) want(span backend.Span, want ...uint32) {
	r.t.Helper()
	got := make([]uint32, span.Size/4)
	err := r.Read(tensor.Of(got, len(got)).Bytes(), span)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		r.t.Errorf("%v, -want +got:\n%s", err, diff)
	}
}

func TestCopiesAndLaunchesFromAnyThread(t *testing.T) {
	r := openRig(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			runtime.LockOSThread() // the thread ends with the goroutine
			_, err := r.driver.function("another", "affine", testImage)
			a := r.upload(1, 2, 3, 4, 5, 6, 7)
			defer a.Buffer.Free()
			if err := errors.Join(err,
				r.Write(a.Part(4, 4), tensor.Vector[uint32](20).Bytes()),
				r.Launch(r.affine(a.Part(0, 12), a.Part(12, 12), 10, 100)),
				r.Copy(a.Part(24, 4), a.Part(12, 4)),
				r.Launch(r.affine(backend.Span{}, a.Part(0, 4), 2, 7)),
			); err != nil {
				t.Error(err)
			}
			r.want(a, 9, 20, 3, 141, 170, 163, 141)
			r.want(a.Part(16, 4), 170)
		})
	}
	group.Wait()
}

// A Loop's count of trips lies so.
func TestCopiesBytesThatLieBesidePointers(t *testing.T) {
	r := openRig(t)
	host := &struct {
		pointer  *testing.T
		from, to [4]byte
	}{pointer: t, from: [4]byte{1, 2, 3, 4}}
	span := r.NewBuffer(4).Span()
	must(t, errors.Join(r.Write(span, host.from[:]), r.Read(host.to[:], span)))
	if host.to != host.from || host.pointer != t {
		t.Errorf("got %v, want %v", host.to, host.from)
	}
}

func TestAPanicLeavesTheThreadAsItWas(t *testing.T) {
	r := openRig(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	func() {
		defer func() { _ = recover() }()
		_ = r.driver.do("failing", func() error { panic("no") })
	}()
	must(t, r.Sync())
}

func TestAGraphEqualsLaunching(t *testing.T) {
	r, random := openRig(t), rand.New(rand.NewPCG(1, 2))
	for _, order := range []backend.Order{backend.InOrder, backend.ByDependencies} {
		want := []uint32{1, 2, 3, 4, 5, 6, 7, 8}
		all := r.upload(want...)
		var work []backend.Work
		var pairs [][]int
		for i := range 60 {
			pairs = append(pairs, random.Perm(len(want)))
			work = append(work, r.affine(all.Part(4*pairs[i][0], 4), all.Part(4*pairs[i][1], 4), 3, uint32(i)))
		}
		recording, err := r.Record(work, order)
		must(t, err)
		r.want(all, want...)
		for range 2 {
			must(t, recording.Replay())
			for i, pair := range pairs {
				want[pair[1]] = want[pair[1]]*3 + want[pair[0]] + uint32(i)
			}
		}
		r.want(all, want...)
	}
}

func TestAGraphHasOnlyTheEdgesGiven(t *testing.T) {
	r := openMock(t)
	for want, after := range map[uint32][][]int{12: {nil, {0}}, 21: {nil, nil}} {
		y := r.upload(0)
		g, err := r.driver.Record([]backend.Work{r.affine(backend.Span{}, y, 10, 1), r.affine(backend.Span{}, y, 10, 2)}, after)
		must(t, err)
		must(t, errors.Join(g.Replay(), r.Sync()))
		r.want(y, want)
		g.Free()
	}
}

func TestFailuresLeakNothing(t *testing.T) {
	r := openMock(t)
	if _, budget := r.Usage(); budget != 7<<26 {
		t.Errorf("the budget is %d, want seven eighths of the free memory", budget)
	}
	y := r.upload(1)
	good, bad := r.affine(y, y, 1, 1), r.affine(y, y, 1, 1)
	bad.Task.(*gpu.Task).Group = 2048
	for want, work := range map[string]backend.Work{"CUDA_ERROR_INVALID_VALUE": bad, "the task is a string": {Task: "add"}} {
		wantError(t, r.Launch(work), want)
		_, err := r.Record([]backend.Work{good, work}, backend.InOrder)
		wantError(t, err, want)
	}
	_, err := r.driver.function("test", "absent", testImage)
	wantError(t, err, "CUDA_ERROR_NOT_FOUND")

	r.SetBudget(1 << 30)
	if err := r.Write(r.NewBuffer(3<<28).Span().Part(0, 1), []byte{1}); !errors.Is(err, backend.ErrDeviceMemory) {
		t.Errorf("got %v, want ErrDeviceMemory", err)
	}
	r.want(y, 1)

	old, err := Find("old")
	must(t, err)
	_, err = Open(Options{Device: old})
	wantError(t, err, "compute capability 6.1, want 7.5")
	_, err = Open(Options{Device: &Device{Major: 9}})
	wantError(t, err, "not one from Find")
}

func TestAFailedCompilationGivesItsLog(t *testing.T) {
	r := openRig(t)
	_, err := r.driver.function("bad", "f", func() (string, error) { return strings.Replace(testPTX, "ret;", "nonsense;", 1), nil })
	wantError(t, err, "CUDA_ERROR_INVALID_PTX):\nptxas")
	wantError(t, err, "nonsense'")
}
