package cuda

import (
	"errors"
	"os"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/backend/cuda/internal/simulator"
)

// needGPU skips a test unless the build has CUDA and the driver is a real one.
func needGPU(t testing.TB) *Device {
	device, err := Find("")
	if errors.Is(err, ErrUnavailable) {
		t.Skip(err)
	}
	must(t, err)
	if device.Name == "Mock" {
		t.Skip("the driver is the mock, which runs no PTX")
	}
	return device
}

// onBoth runs a test on a GPU, where the simulator that it is given is nil, and in the simulator.
func onBoth(t *testing.T, test func(*testing.T, tenon.Extension, *simulator.Device)) {
	t.Run("gpu", func(t *testing.T) {
		b, err := Open(Options{Device: needGPU(t)})
		must(t, err)
		test(t, b.Extension(), nil)
		must(t, b.Close())
	})
	t.Run("simulator", func(t *testing.T) {
		if os.Getenv("TENON_NEED_CUDA") == "" {
			t.Skip("it is slow, and runs in `bash .ci/run nocgo`, which sets TENON_NEED_CUDA")
		}
		simulated := new(simulator.Device)
		test(t, extension(backend.NewDevice(simulated), simulated), simulated)
	})
}

func TestKernels(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, e tenon.Extension, _ *simulator.Device) {
		// The dims of a Range come from its data, so the scheduler keeps every case of it on the host.
		backendtest.Run(t, e, backendtest.Options{Excused: []string{"Range"}})
	})
}
