package backendtest_test

import (
	"errors"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/internal/simdevice"
	"github.com/tenon/tenon/operator"
)

type simulated = *simdevice.Driver

type ignoresOffset struct{ simulated }

func (d ignoresOffset) Copy(to, from backend.Span) error {
	from.Offset = 0
	return d.simulated.Copy(to, from)
}

// jumpsTheQueue writes at once, before the copies that are waiting.
type jumpsTheQueue struct{ simulated }

func (jumpsTheQueue) Write(to backend.Span, from []byte) error {
	copy(to.Buffer.Handle().([]byte)[to.Offset:], from)
	return nil
}

// leaks frees nothing, and refuses with full once its memory is gone.
type leaks struct {
	simulated
	left *int
	full error
}

func (d leaks) Allocate(size int) (any, error) {
	*d.left -= size
	if *d.left < 0 {
		return nil, d.full
	}
	return d.simulated.Allocate(size)
}

type ignoresDependencies struct{ simulated }

func (d ignoresDependencies) Record(work []backend.Work, _ [][]int) (backend.Replayer, error) {
	return d.simulated.Record(work, make([][]int, len(work)))
}

// hiding changes the work of a kernel, but gives the driver what the kernel made.
type hiding struct{ simulated }

func (d hiding) Launch(work backend.Work) error {
	if whole, ok := work.Task.(backend.Work); ok {
		work = whole
	}
	return d.simulated.Launch(work)
}

// understated is the simulated Relu, whose work declares less than it touches.
func understated(change func(*backend.Work)) []backend.Kernel {
	return backend.Func[func(float32) float32]("understated", func(_ operator.Relu, f *backend.Frame) error {
		var made capture
		inner, state := backend.NewFrame()
		state.Cells = []backend.Cell{{}, {Remote: f.InSpan(0)}, {Remote: f.OutSpan(0)}}
		state.In, state.Out = []int32{1}, []int32{2}
		state.Queue = &made
		step, _ := simdevice.Kernels()[1].Bind(operator.Relu{}, nil)
		err := step(inner)
		work := backend.Work{Task: made.Work, Reads: []backend.Span{f.InSpan(0)}, Writes: []backend.Span{f.OutSpan(0)}}
		change(&work)
		return errors.Join(err, f.Launch(work))
	})
}

type capture struct{ backend.Work }

func (c *capture) Launch(work backend.Work) error {
	c.Work = work
	return nil
}

func TestFindsFaultsOfDevices(t *testing.T) {
	const memory = 1 << 20
	sim := func() simulated { return &simdevice.Driver{Size: memory} }
	kernels := simdevice.Kernels()
	for _, c := range []struct {
		name    string
		driver  backend.Driver
		kernels []backend.Kernel
		want    []string
	}{
		{"none", sim(), kernels, nil},
		{"a copy ignores an offset", ignoresOffset{sim()}, kernels, []string{"copies at offsets", "a copy from offset 512 of another buffer"}},
		{"a write does not wait", jumpsTheQueue{sim()}, kernels, []string{"order of copies"}},
		{"memory leaks", leaks{sim(), new(2 * memory), backend.ErrDeviceMemory}, kernels, []string{"out of memory", "want Free to give memory back"}},
		{"no room is another error", leaks{sim(), new(memory), errors.New("code 4")}, kernels, []string{"code 4; want an error that wraps ErrDeviceMemory"}},
		{"a recording is out of order", ignoresDependencies{sim()}, kernels, []string{"record and replay", "recorded: output"}},
		{"work reads more than it says", hiding{sim()}, understated(func(w *backend.Work) { w.Reads = nil }), []string{"understated", "did not declare"}},
		{"work writes more than it says", hiding{sim()}, understated(func(w *backend.Work) { w.Writes[0].Size -= 4 }), []string{"understated", "outside its Writes"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			device := backend.NewDevice(c.driver)
			defer device.Close()
			wantFault(t, backendtest.Check(t.Context(), tenon.Extension{Backend: "sim", Kernels: c.kernels, Device: device}, backendtest.Options{}), c.want...)
			if used, budget := device.Usage(); used != 0 || budget != memory {
				t.Errorf("the device is left with %d bytes in use and a budget of %d", used, budget)
			}
		})
	}
}
