package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

const (
	// maxBindings bounds the input shapes that a plan remembers.
	maxBindings = 128
	// maxBoundSteps bounds the steps in them, which leaves fewer to a huge graph.
	maxBoundSteps = 1 << 19
	// maxComputed is the most elements of a result that is computed once for each binding.
	maxComputed = 4096
)

// binding is a plan prepared for inputs of certain dims. It never changes.
type binding struct {
	key      string
	prepared []*prepared    // by step; nil for late ones
	tasks    []task         // what a run does
	cells    []backend.Cell // as a run finds them, without the addresses that vary
	results  []int32        // the cell of each output
	routes   *routes        // nil if no task is on a device
	layout

	inputDims []int   // as [appendDims] lists them, if the program grows and the binding is not open
	growth    *growth // nil unless it is open, and then has no key
}

// keptMark ends the key of a binding for a state that keeps its values on devices. Other keys end in 0.
const keptMark = 1

func (b *binding) keepsState() bool { return b.key != "" && b.key[len(b.key)-1] == keptMark }

// task is a step that a run must do.
type task struct {
	*step
	index int
	ready *prepared // nil if the step is late
	// allocates is set if the outputs are outside the arena.
	allocates bool
	ahead     pool.Ahead  // the weights of the next tasks that have any
	faultAt   int         // its place among the tasks that may fail on its device
	stored    []placement // the outputs outside the arena, each with the number of its storage
	replaced  []int32     // the slots, no longer needed, that had those storages
}

// bind prepares the plan for inputs like these. While the run does not fit a device, its largest steps leave it.
func (p *program) bind(key string, in []backend.Cell, earlier *binding, team *pool.Team) (*binding, error) {
	for ceiling := int64(math.MaxInt64); ; {
		b, err := p.bindBelow(ceiling, key, in, earlier, team)
		if err != nil {
			return nil, err
		}
		largest := p.largestMovable(b)
		if largest == 0 {
			p.claimArenas(b)
			return b, nil
		}
		ceiling, earlier = largest-largest/8-1, b
	}
}

// bindBelow leaves on devices only the steps that take at most ceiling bytes. It
// takes from an earlier binding the steps whose inputs are as they were.
func (p *program) bindBelow(ceiling int64, key string, in []backend.Cell, earlier *binding, team *pool.Team) (b *binding, err error) {
	b = &binding{key: key, prepared: make([]*prepared, len(p.steps))}
	if p.grows {
		b.inputDims = appendDims(nil, in)
	}
	infos := p.startInfos(in)
	for i, s := range p.steps {
		var before *prepared
		if earlier != nil {
			before = earlier.prepared[i]
		}
		b.prepared[i], err = p.bindStep(s, infos, before, ceiling, team.Done)
		if team.Cancelled() {
			return nil, errCancelled // and a result that was being computed is not whole
		} else if err != nil {
			return nil, s.fault(err)
		}
		for o, slot := range s.out {
			if b.prepared[i] != nil {
				infos[slot] = b.prepared[i].out[o]
			} else if slot != 0 {
				infos[slot] = dtypesOnly(p.slots[slot].info)
			}
		}
	}
	return b, p.complete(b, infos)
}

// startInfos describes the slots of the constants and the inputs.
func (p *program) startInfos(in []backend.Cell) []operator.Info {
	infos := make([]operator.Info, len(p.slots))
	for i := range p.slots {
		if s := &p.slots[i]; s.isConstant() {
			infos[i] = s.info
		}
	}
	for i, input := range p.inputs {
		if !input.unused {
			infos[input.slot] = describe(&in[i], p.slots[input.slot].info)
		}
	}
	return infos
}

// complete lists the tasks and lays out the memory of a binding whose steps are prepared.
func (p *program) complete(b *binding, infos []operator.Info) error {
	b.cells = make([]backend.Cell, len(p.slots))
	for i, info := range infos {
		if info.Const != nil {
			b.cells[i].Point(info.Const)
		} else if info.Sized() && !p.slots[i].released {
			b.cells[i] = backend.Cell{DType: info.DType, Dims: info.Dims(), Bytes: info.Len() * info.DType.Size()}
		}
		b.cells[i].Remote = p.slots[i].remote
	}
	b.results = lists.Map(p.outputs, func(output port) int32 { return output.slot })
	p.listTasks(b)
	p.route(b)
	return p.layOut(b)
}

// describe returns what a kernel may know of the value in a cell.
func describe(c *backend.Cell, declared operator.Info) operator.Info {
	if c.Value != nil {
		return dtypesOnly(declared)
	}
	return operator.Tensor(c.DType, tensor.ShapeOf(c.Dims...)...)
}

func dtypesOnly(info operator.Info) operator.Info {
	bare := operator.Info{Kind: info.Kind, DType: info.DType}
	if info.Elem != nil {
		elem := dtypesOnly(*info.Elem)
		bare.Elem = &elem
	}
	return bare
}

// bindStep prepares s, or returns nil if it is late.
func (p *program) bindStep(s *step, infos []operator.Info, before *prepared, ceiling int64, done <-chan struct{}) (ready *prepared, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			ready, err = nil, panicError(cause)
		}
	}()
	if s.bodies != nil {
		return nil, nil
	}
	unchanged, constant := before != nil && before.why == "" && before.estimate <= ceiling, !operator.IsRandom(s.op)
	for i, slot := range s.in {
		info := &infos[slot]
		if info.Kind == operator.KindTensor && !info.Sized() || info.Const == nil && slices.Contains(s.shaping, i) {
			return nil, nil
		}
		unchanged = unchanged && slices.Equal(info.Shape, before.in[i].Shape) && sameContents(info.Const, before.in[i].Const)
		constant = constant && (slot == 0 || info.Const != nil || p.slots[slot].released && s.device == nil)
	}
	if unchanged {
		return before, nil
	}
	in := lists.Pick(infos, s.in)
	if ready := s.followed(in); ready != nil {
		return ready, nil
	}
	ready, err = p.prepareEarly(s, in, constant, ceiling)
	if err != nil {
		return nil, err
	}
	if constant && ready.small() {
		return ready, p.compute(s, ready, done)
	}
	for i := range ready.out {
		ready.out[i].Values = nil // only whole contents are passed on
	}
	return ready, nil
}

func (p *program) prepareEarly(s *step, in []operator.Info, constant bool, ceiling int64) (*prepared, error) {
	if s.device == nil {
		return p.prepare(s, in)
	}
	if constant {
		if ready, _, err := p.describeOutputs(s, in); err == nil && ready.small() {
			return p.prepareOnHost(s, in, "")
		}
	}
	return p.prepareOnDevice(s, in, s.device.spare(p), ceiling)
}

// small reports whether the outputs are worth keeping with a binding.
func (ready *prepared) small() bool {
	return !slices.ContainsFunc(ready.out, func(info operator.Info) bool { return info.Present() && (!info.Sized() || info.Len() > maxComputed) })
}

func sameContents(a, b *tensor.Tensor) bool { return a == b || a != nil && b != nil && a.Equal(b) }

// listTasks keeps the steps that the outputs still need, now that some results are known.
func (p *program) listTasks(b *binding) {
	needed := make([]bool, len(p.slots))
	for _, output := range p.outputs {
		needed[output.slot] = true
	}
	var ahead pool.Ahead
	for i, s := range slices.Backward(p.steps) {
		ready := b.prepared[i]
		if ready != nil && ready.known || !slices.ContainsFunc(s.out, func(slot int32) bool { return slot != 0 && needed[slot] }) {
			continue
		}
		for _, slot := range s.in {
			needed[slot] = true
		}
		b.tasks = append(b.tasks, task{step: s, index: i, ready: ready, allocates: ready == nil || !ready.fitsArena(), ahead: ahead})
		if s.weights.Bytes > 0 {
			copy(ahead[1:], ahead[:])
			ahead[0] = s.weights
		}
	}
	slices.Reverse(b.tasks)
}

// fitsArena reports whether the outputs have known sizes, and no pointers for the collector to follow.
func (ready *prepared) fitsArena() bool {
	return !slices.ContainsFunc(ready.out, func(info operator.Info) bool {
		return info.Present() && (!info.Sized() || info.DType == tensor.String)
	})
}

// bindingCache keeps the bindings that were used last.
type bindingCache struct {
	mutex   sync.Mutex
	entries map[string]*cachedBinding
	latest  *binding
	growths []*growth // the oldest first
	clock   uint64
}

type cachedBinding struct {
	*binding
	used uint64
}

// find returns the binding for a key, or else nil and the latest binding.
func (c *bindingCache) find(key []byte) (found, latest *binding) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if entry := c.entries[string(key)]; entry != nil {
		c.clock++
		entry.used, c.latest = c.clock, entry.binding
		return entry.binding, c.latest
	}
	return nil, c.latest
}

func (c *bindingCache) has(key []byte) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.entries[string(key)] != nil
}

// add keeps a binding, which becomes the latest if it is for a run that has begun.
func (c *bindingCache) add(b *binding, steps int, begun bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.entries == nil {
		c.entries = map[string]*cachedBinding{}
	}
	if len(c.entries) >= min(maxBindings, 1+maxBoundSteps/max(steps, 1)) {
		oldest := slices.MinFunc(slices.Collect(maps.Values(c.entries)), func(a, b *cachedBinding) int { return cmp.Compare(a.used, b.used) })
		delete(c.entries, oldest.key)
	}
	c.clock++
	c.entries[b.key] = &cachedBinding{b, c.clock}
	if begun {
		c.latest = b
	}
}
