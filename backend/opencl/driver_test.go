package opencl

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
	"github.com/tenon/tenon/tensor"
)

// needDevice skips a test on a machine without OpenCL, unless TENON_NEED_OPENCL is set.
func needDevice(t testing.TB) *Device {
	t.Helper()
	device, err := Find("")
	if errors.Is(err, ErrUnavailable) && os.Getenv("TENON_NEED_OPENCL") == "" {
		t.Skip(err)
	}
	must(t, err)
	return device
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func open(t testing.TB, device *Device) *backend.Device {
	t.Helper()
	b, err := Open(Options{Device: device})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b.Extension().Device
}

// mixSource is not commutative, so its results tell the order of launches. An absent x counts as ones.
const mixSource = `
__kernel void mix_in(__global const uint *x, ulong x_at, __global uint *y, ulong y_at, uint rounds) {
  size_t i = get_global_id(0);
  uint v = y[y_at / 4 + i];
  for (uint r = 0; r < rounds; r++) v = v * 3 + (x ? x[x_at / 4 + i] : 1);
  y[y_at / 4 + i] = v;
}`

func mixKernel(t testing.TB, device *Device) *Kernel {
	t.Helper()
	p := NewProgram(mixSource)
	t.Cleanup(p.Release)
	must(t, p.Build(BuildOptions{Devices: []*Device{device}, Cache: Cache{Off: true}}))
	return p.Kernels()[0]
}

func mix(t testing.TB, k *Kernel, x, y backend.Span, rounds uint32) backend.Work {
	t.Helper()
	task, err := k.Task(Grid{Global: []int{y.Size / 4}, Local: []int{2}}, rounds)
	must(t, err)
	return backend.Work{Task: task, Reads: []backend.Span{x}, Writes: []backend.Span{y}}
}

func upload(t testing.TB, d *backend.Device, values ...uint32) backend.Span {
	t.Helper()
	span := d.NewBuffer(4 * len(values)).Span()
	must(t, d.Write(span, tensor.Vector(values...).Bytes()))
	return span
}

func wantValues(t *testing.T, d *backend.Device, span backend.Span, want ...uint32) {
	t.Helper()
	got := make([]uint32, span.Size/4)
	must(t, d.Read(tensor.Of(got, len(got)).Bytes(), span))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestCopiesAndLaunchesAtOffsets(t *testing.T) {
	device := needDevice(t)
	d, k := open(t, device), mixKernel(t, device)
	a := upload(t, d, 1, 2, 3, 4, 5, 6)
	must(t, d.Write(a.Part(4, 4), tensor.Vector[uint32](20).Bytes()))
	must(t, d.Copy(a.Part(20, 4), a.Part(0, 4)))
	must(t, d.Launch(mix(t, k, a.Part(4, 8), a.Part(12, 8), 1)))
	must(t, d.Launch(mix(t, k, backend.Span{}, a.Part(0, 8), 2)))
	wantValues(t, d, a, 13, 184, 3, 32, 18, 1)
	wantValues(t, d, a.Part(12, 8), 32, 18)
}

func TestReplayEqualsLaunching(t *testing.T) {
	device := needDevice(t)
	d, k := open(t, device), mixKernel(t, device)
	const slots, width = 8, 4
	for _, order := range []backend.Order{backend.InOrder, backend.ByDependencies} {
		random := rand.New(rand.NewPCG(1, 2))
		want := make([]uint32, slots*width)
		for i := range want {
			want[i] = random.Uint32()
		}
		all := upload(t, d, want...)
		slot := func(i int) backend.Span { return all.Part(4*width*i, 4*width) }
		var work []backend.Work
		var twins []func()
		for range 60 {
			pair, rounds := random.Perm(slots), 1+random.Uint32N(20000)
			work = append(work, mix(t, k, slot(pair[0]), slot(pair[1]), rounds))
			twins = append(twins, func() {
				for i := range width * int(rounds) {
					y := &want[pair[1]*width+i%width]
					*y = *y*3 + want[pair[0]*width+i%width]
				}
			})
		}
		recording, err := d.Record(work[1:], order)
		must(t, err)
		wantValues(t, d, all, want...)
		for range 3 {
			must(t, d.Launch(work[0]))
			must(t, recording.Replay())
			for _, twin := range twins {
				twin()
			}
		}
		wantValues(t, d, all, want...)
		recording.Free()
	}
}

func TestBadWorkIsRefused(t *testing.T) {
	device := needDevice(t)
	d, k := open(t, device), mixKernel(t, device)
	y := upload(t, d, 1, 2)
	good := mix(t, k, backend.Span{}, y, 1)
	wide, err := k.Task(Grid{Global: []int{2}}, uint64(1))
	must(t, err)
	for want, work := range map[string]backend.Work{
		"the task is a string":        {Task: "mix"},
		"the task is a *opencl.Task":  {Task: &Task{}},
		"mix_in: got 3 arguments":     {Task: good.Task, Writes: good.Writes},
		"argument 4: clSetKernelArg:": {Task: wide, Reads: good.Reads, Writes: good.Writes},
	} {
		wantError(t, d.Launch(work), want)
		_, err := d.Record([]backend.Work{good, work}, backend.InOrder)
		wantError(t, err, want)
	}
	wantValues(t, d, y, 1, 2)
}

func TestBadTasksAreRefused(t *testing.T) {
	k := &Kernel{name: "k"}
	for _, grid := range []Grid{{}, {Global: []int{0}}, {Global: []int{1, 1, 1, 1}}, {[]int{6}, []int{4}}, {[]int{6}, []int{0}}, {[]int{6, 2}, []int{2}}} {
		_, err := k.Task(grid)
		wantError(t, err, "the grid is")
	}
	for _, v := range []any{1, nil, "text", LocalMemory(0), []int32{}} {
		_, err := k.Task(Grid{Global: []int{1}}, v)
		wantError(t, err, "value 0 is")
	}
}

func TestTheDriversRefusalIsErrDeviceMemory(t *testing.T) {
	d, err := openDriver(needDevice(t), &target{})
	must(t, err)
	defer d.Close()
	if _, err := d.Allocate(int(8 * d.device.Memory)); !errors.Is(err, backend.ErrDeviceMemory) {
		t.Errorf("got %v, want ErrDeviceMemory", err)
	}
}

// BenchmarkReplay runs four chains of launches, each too small to fill a device.
func BenchmarkReplay(b *testing.B) {
	device := needDevice(b)
	d, k := open(b, device), mixKernel(b, device)
	for size, rounds := range map[string]uint32{"empty": 1, "small": 50000} {
		all := upload(b, d, make([]uint32, 8)...)
		var work []backend.Work
		for i := range 200 {
			work = append(work, mix(b, k, backend.Span{}, all.Part(i%4*8, 8), rounds))
		}
		for name, order := range map[string]backend.Order{"in order": backend.InOrder, "by dependencies": backend.ByDependencies} {
			recording, err := d.Record(work, order)
			must(b, err)
			b.Run(size+"/"+name, func(b *testing.B) {
				for b.Loop() {
					must(b, errors.Join(recording.Replay(), d.Sync()))
				}
			})
		}
	}
}

func TestADeadQueueIsALostDevice(t *testing.T) {
	for _, c := range []struct {
		name         string
		err          error
		failingWaits int
		lost, full   bool
	}{
		{"a refused command", cl.OutOfResources, 0, false, false},
		{"a command that the wait reports again", cl.OutOfResources, 1, false, false},
		{"a fault", cl.OutOfResources, 9, true, false},
		{"no room", cl.AllocationFailure, 9, false, true},
		{"success", nil, 9, false, false},
	} {
		err := explain(c.err, func() error {
			if c.failingWaits == 0 {
				return nil
			}
			c.failingWaits--
			return cl.OutOfResources
		})
		if !errors.Is(err, c.err) || errors.Is(err, backend.ErrDeviceLost) != c.lost || errors.Is(err, backend.ErrDeviceMemory) != c.full {
			t.Errorf("%s: got %v, want lost %v and out of memory %v", c.name, err, c.lost, c.full)
		}
	}
}
