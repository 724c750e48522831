package cuda

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/backend/cuda/internal/ptx"
	"github.com/tenon/tenon/backend/cuda/internal/simulator"
	"github.com/tenon/tenon/backend/internal/gpu"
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

// olderGPU is a target that claims other traits.
type olderGPU struct {
	gpu.Target
	traits gpu.Traits
}

func (o olderGPU) Traits() gpu.Traits { return o.traits }

// onEach runs a test with the kernels of some compute capabilities: in the simulator, and on a GPU that can run them.
func onEach(t *testing.T, capabilities []int, test func(*testing.T, *backend.Device, gpu.Target)) {
	for _, capability := range capabilities {
		t.Run(fmt.Sprint("gpu", capability), func(t *testing.T) {
			t.Parallel()
			device, target, err := open(needGPU(t))
			must(t, err)
			t.Cleanup(func() { must(t, device.Close()) })
			traits := target.Traits()
			if capability > traits.Capability || capability == 90 && traits.Capability != 90 {
				t.Skipf("the GPU has compute capability %d", traits.Capability)
			}
			test(t, device, olderGPU{target, ptx.Traits(capability, traits.Units)})
		})
		t.Run(fmt.Sprint("simulator", capability), func(t *testing.T) {
			if os.Getenv("TENON_NEED_CUDA") == "" {
				t.Skip("it is slow, and runs in `bash .ci/run cuda`, which sets TENON_NEED_CUDA")
			}
			simulated := &simulator.Device{Capability: capability}
			test(t, backend.NewDevice(simulated), simulated)
		})
	}
}

func TestKernels(t *testing.T) {
	t.Parallel()
	onEach(t, ptx.Capabilities, func(t *testing.T, device *backend.Device, target gpu.Target) {
		if simulated, ok := target.(*simulator.Device); ok && simulated.Capability != 90 {
			t.Skip("one capability is slow enough, and the kernels that differ have tests of their own")
		}
		// The dims of a Range come from its data, so the scheduler keeps every case of it on the host.
		backendtest.Run(t, extension(device, target), backendtest.Options{Excused: []string{"Range"}})
	})
}
