package scheduler

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/tensor"
)

// leastRoom spares a short cache the first few times that it would outgrow its buffer.
const leastRoom = 256 << 10

// errNoRoom says that a run has changed nothing, and may succeed once its state has left the device.
var errNoRoom = errors.New("the device has no room for the state")

// kept is the values of a [State] that lie on devices. A fed output stays where it was computed.
type kept struct {
	plan     *program
	values   []keptValue  // by feed
	byOutput []*keptValue // nil for an output that is not fed
	forecast forecast

	// mutex keeps the state's owner apart from the plan's Close. A run needs none, since no plan closes during one.
	mutex sync.Mutex
}

// keptValue is a fed value on a device. A run writes the next one in the other
// buffer, so that a failure changes nothing; but a cache grows where it is.
type keptValue struct {
	tensor.Foreign
	*feed
	buffers [2]*backend.Buffer

	holds bool // the state's value is here
	at    int  // its buffer
	cell  backend.Cell
	saved tensor.Value // in its place, once the plan is closed

	// Of the present run:
	passed, made bool // its input is from here, and its output comes here
	inPlace      bool // the output is computed where it stays
	to           int
	next         backend.Cell
}

func (v *keptValue) String() string {
	return fmt.Sprintf("%v%v on a device", v.cell.DType, v.cell.Dims)
}

func (v *keptValue) span() backend.Span { return v.buffers[v.at].Span().Part(0, v.cell.Bytes) }

func (v *keptValue) nextSpan() backend.Span { return v.buffers[v.to].Span().Part(0, v.next.Bytes) }

// unreadable stands for a value that a device has failed to give back.
type unreadable struct {
	tensor.Foreign
	err error
}

func (u unreadable) String() string { return fmt.Sprintf("a value that could not be read (%v)", u.err) }

func (v *keptValue) download() (*tensor.Tensor, error) {
	t := tensor.New(v.cell.DType, v.cell.Dims...)
	return t, v.device.Read(t.Bytes(), v.span())
}

// value returns a copy on the host, or else an unreadable.
func (v *keptValue) value() tensor.Value {
	if v.saved != nil {
		return tensor.Clone(v.saved)
	}
	t, err := v.download()
	if err != nil {
		return unreadable{err: err}
	}
	return t
}

// keptSet is the states that a plan has to move off its devices when it closes.
type keptSet struct {
	mutex sync.Mutex
	all   map[*kept]bool
}

func (p *program) newKept() *kept {
	k := &kept{plan: p, values: make([]keptValue, len(p.feeds)), byOutput: make([]*keptValue, len(p.outputs))}
	for i := range p.feeds {
		k.values[i].feed = &p.feeds[i]
		k.byOutput[p.feeds[i].output] = &k.values[i]
	}
	p.kept.mutex.Lock()
	defer p.kept.mutex.Unlock()
	if p.kept.all == nil {
		p.kept.all = map[*kept]bool{}
	}
	p.kept.all[k] = true
	return k
}

// close gives the memory back, and forgets the values.
func (k *kept) close() {
	set := &k.plan.kept
	set.mutex.Lock()
	defer set.mutex.Unlock()
	delete(set.all, k)
	for i := range k.values {
		k.values[i].free()
		k.values[i].holds = false
	}
}

// save moves every state's values to the host, where they can still be read.
func (set *keptSet) save() {
	set.mutex.Lock()
	defer set.mutex.Unlock()
	for k := range set.all {
		k.mutex.Lock()
		for i := range k.values {
			v := &k.values[i]
			if v.holds {
				v.saved = v.value()
			}
			v.free()
		}
		k.mutex.Unlock()
	}
	set.all = nil
}

func (v *keptValue) free() {
	v.replace(0, nil)
	v.replace(1, nil)
}

func (v *keptValue) replace(i int, with *backend.Buffer) {
	if old := v.buffers[i]; old != nil {
		old.Free()
		v.device.holdState(-int64(old.Span().Size))
	}
	v.buffers[i] = with
}

// reserve makes room for the run's output. It keeps the state's value, if that is in the same buffer.
func (v *keptValue) reserve() error {
	old, size := v.buffers[v.to], v.next.Bytes
	if old != nil && size <= old.Span().Size {
		return nil
	}
	// Doubling keeps the copies few. A first buffer is not doubled, since a cache may have its whole length from the start.
	roomy := size
	if old != nil {
		roomy = 2 * size
	}
	if v.grows {
		roomy = max(roomy, size+size/8, leastRoom)
	}
	for _, room := range []int{roomy, size + size/8, size} {
		if !v.device.holdState(int64(room)) {
			continue
		}
		buffer, carried := v.device.NewBuffer(room), backend.Span{}
		if v.holds && v.to == v.at {
			carried = v.span()
		}
		err := v.device.Copy(buffer.Span().Part(0, carried.Size), carried) // even an empty copy allocates
		if err == nil {
			v.replace(v.to, buffer)
			return nil
		}
		buffer.Free()
		v.device.holdState(-int64(room))
		if !errors.Is(err, backend.ErrDeviceMemory) {
			return err
		}
	}
	return errNoRoom
}

// advance makes the run's output the state's value, if it is here.
func (v *keptValue) advance() {
	v.holds = v.made
	if !v.made {
		v.free()
		return
	}
	if v.inPlace && v.to != v.at {
		v.replace(v.at, nil)
	}
	v.at, v.cell = v.to, v.next
}

// connectKept makes room for the fed outputs that this binding computes on devices, and gives the run the inputs that lie there.
func (r *runner) connectKept(in []backend.Cell) error {
	routes := r.binding.routes
	for i := range r.kept.values {
		v := &r.kept.values[i]
		result := r.binding.results[v.output]
		v.made = routes != nil && v.device != nil && routes.deviceOf[result] == v.device
		if v.made {
			if err := r.placeKept(v, r.binding.cells[result], r.binding.inState[i]); err != nil {
				return err
			}
		}
		switch {
		case !v.passed:
		case routes != nil && routes.takenBy[v.input] == v.device:
			in[v.input].Remote = nonEmpty(v.span())
		default:
			fetched, err := v.download()
			if err != nil {
				return fmt.Errorf("input %q: %w", r.plan.inputs[v.input].name, err)
			}
			in[v.input].Point(fetched)
		}
	}
	return nil
}

// placeKept chooses the buffer of a fed output, and points the members of a cache that grows in place into it.
func (r *runner) placeKept(v *keptValue, result backend.Cell, members []placement) error {
	v.next = backend.Cell{DType: result.DType, Dims: result.Dims, Bytes: result.Bytes}
	v.inPlace, v.to = members != nil, v.at
	if v.holds && !(v.inPlace && v.passed) {
		v.to = 1 - v.at
	}
	if err := v.reserve(); err != nil {
		return err
	}
	whole := v.buffers[v.to].Span()
	for _, p := range members {
		cell := &r.frame.Cells[p.slot]
		if placed := nonEmpty(whole.Part(p.offset, cell.Bytes)); placed != cell.Remote {
			cell.Remote = placed
			r.deviceRun.replays.present().forget()
		}
	}
	return nil
}

// keptOutput returns nil unless an output of the run stays on a device for its state.
func (r *runner) keptOutput(i int) *keptValue {
	if r.kept == nil || r.kept.byOutput[i] == nil || !r.kept.byOutput[i].made {
		return nil
	}
	return r.kept.byOutput[i]
}
