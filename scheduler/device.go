package scheduler

import (
	"fmt"
	"slices"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// deviceState is a device as one plan and its bodies use it. Nil is the host.
type deviceState struct {
	*backend.Device
	backend  string
	index    int
	room     int64 // the part of the budget that was free when the plan was compiled
	weights  int64
	buffers  []*backend.Buffer
	expected struct{ weights, peak int64 } // of the nodes that have been placed here

	// A run holds the arenas of a plan and of its bodies, and the buffer of a late step, all at once.
	mutex   sync.Mutex
	claims  map[*program]int64 // the largest that each has been bound to; nil stands for late steps
	claimed int64              // their sum
	states  int64              // the bytes that states keep here between runs
}

func newDeviceStates(config Config) (devices []*deviceState) {
	for _, name := range config.Backends {
		if device := config.Devices[name]; device != nil {
			used, budget := device.Usage()
			devices = append(devices, &deviceState{Device: device, backend: name, index: len(devices), room: budget - used, claims: map[*program]int64{}})
		}
	}
	return devices
}

func (s *settings) deviceOf(backendName string) *deviceState {
	if at := slices.IndexFunc(s.devices, func(s *deviceState) bool { return s.backend == backendName }); at >= 0 {
		return s.devices[at]
	}
	return nil
}

// spare returns the most bytes that a claimant may plan for.
func (s *deviceState) spare(claimant *program) int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return min(s.unclaimed()+s.claims[claimant], s.Info().LargestBuffer)
}

// claim keeps bytes from the other claimants, unless forcing has planned for more than there is.
func (s *deviceState) claim(claimant *program, bytes int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if more := bytes - s.claims[claimant]; more > 0 && more <= s.unclaimed() {
		s.claims[claimant], s.claimed = bytes, s.claimed+more
	}
}

func (s *deviceState) unclaimed() int64 { return s.room - s.weights - s.claimed - s.states }

// holdState counts more or fewer bytes of states, unless there is no room. A quarter
// of the room is never theirs, so that idle states cannot push a longer run off the device.
func (s *deviceState) holdState(bytes int64) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if bytes > 0 && (bytes > s.unclaimed() || s.states+bytes > (s.room-s.weights)/4*3) {
		return false
	}
	s.states += bytes
	return true
}

func (s *deviceState) free() {
	for _, b := range s.buffers {
		b.Free()
	}
	s.buffers = nil
}

// nonEmpty returns the zero span for one of no bytes, as kernels expect.
func nonEmpty(s backend.Span) backend.Span {
	if s.Size == 0 {
		return backend.Span{}
	}
	return s
}

type uploadKey struct {
	constantKey
	device *deviceState
}

// uploadedSlot returns a slot that has a constant on a device. The host keeps only
// a small one, for kernels to decide by.
func (p *planner) uploadedSlot(v *graph.Value, dtype tensor.DType, to *deviceState) (int32, error) {
	key := uploadKey{constantKey{v.Const, dtype}, to}
	span, done := p.uploaded[key]
	if !done {
		data := castConstant(v.Const, dtype).Bytes()
		span = to.NewBuffer(len(data)).Span()
		to.buffers, to.weights = append(to.buffers, span.Buffer), to.weights+int64(len(data))
		if err := p.upload(to, span, data); err != nil {
			return 0, fmt.Errorf("uploading %v: %w", v.Type(), err)
		}
		p.uploaded[key] = span
		p.noteCopy(v.Const, dtype, func(into []byte) error { return to.Read(into, span) })
	}
	made := slot{name: v.Name, info: withDType(v.Type(), dtype), released: true, remote: nonEmpty(span)}
	if v.Len() <= maxComputed {
		made.info, made.released = operator.Constant(p.own(v.Const, dtype)), false
	}
	p.plan.slots = append(p.plan.slots, made)
	return int32(len(p.plan.slots) - 1), nil
}
