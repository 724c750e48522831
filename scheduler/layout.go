package scheduler

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
)

const (
	cacheLine = 64
	// maxPartDepth bounds how often a value moves into a larger one, which keeps a long chain of joins linear to lay out.
	maxPartDepth = 8
)

// layout says where the values of a binding lie.
type layout struct {
	arenaBytes, scratchBytes int
	inArena                  []placement
	inInputs                 [][]placement // by input
	inOutputs                [][]placement // by output; nil for one that is copied at the end
	inState                  [][]placement // by feed; nil unless it is a cache that grows in place on a device
	inStorage                []placement   // the offset numbers a tensor that grows as needed
	storages                 int
	borrowed                 []int32 // the slots that point outside the runner's own memory
	plannedBytes             int64   // the arena, the scratch and the outputs
}

// placement puts a slot at an offset into some memory.
type placement struct {
	slot   int32
	offset int
}

// buffer is memory that a value, its views and the results computed in its place share.
type buffer struct {
	bytes, offset int
	first, last   int // the tasks between which it is in use
	members       []placement
	depth         int // of the buffers that it has absorbed
	writable      bool
	outside       bool // not in the arena
	device        *deviceState
}

type layouter struct {
	*binding
	lastRead []int
	bufferOf []*buffer
	offsetOf []int
	buffers  []*buffer
}

func (p *program) layOut(b *binding) error {
	l := &layouter{binding: b, lastRead: make([]int, len(b.cells)), bufferOf: make([]*buffer, len(b.cells)), offsetOf: make([]int, len(b.cells))}
	for i, t := range b.tasks {
		for _, slot := range t.in {
			l.lastRead[slot] = i
		}
	}
	for _, slot := range b.results {
		l.lastRead[slot] = len(b.tasks)
	}
	for _, input := range p.inputs {
		l.join(input.slot, &buffer{outside: true}, 0)
	}
	caches := l.joinCaches(p)
	for i := range b.tasks {
		l.placeOutputs(i)
	}
	slices.SortStableFunc(l.buffers, func(a, b *buffer) int { return a.first - b.first })
	b.inState = lists.Map(caches, func(cache buffer) []placement { return cache.members })
	b.inInputs = lists.Map(p.inputs, func(input port) []placement { return l.bufferOf[input.slot].members[1:] })
	b.inOutputs = lists.Map(b.results, l.giveToCaller)
	var arenaEnd int64 // an int of 32 bits may overflow before the limit is checked
	b.inArena, arenaEnd = l.pack(nil, cacheLine)
	l.shareStorages()
	l.listBorrowed(p.inputs)
	b.tasks = slices.DeleteFunc(b.tasks, func(t task) bool { return !t.allocates && t.ready.idle() })
	if b.routes != nil {
		for i, on := range p.devices {
			values, end := l.pack(on, deviceAlign)
			b.routes.areas[i] = area{values: values, scratch: int(end)}
		}
		b.routes.finish(b.tasks)
	}
	total := arenaEnd + int64(b.scratchBytes)
	for _, output := range p.outputs {
		total += int64(b.cells[output.slot].Bytes)
	}
	b.arenaBytes, b.plannedBytes = int(arenaEnd), total
	return p.limit.Check("a run", total)
}

func (l *layouter) join(slot int32, to *buffer, offset int) {
	l.bufferOf[slot], l.offsetOf[slot] = to, offset
	to.members = append(to.members, placement{slot, offset})
	to.last = max(to.last, l.lastRead[slot])
}

// joinCaches returns a buffer for each feed, which stands for the state's memory on a device. Where a step
// there appends to a cache, the past and the present both start it; else it has no members.
func (l *layouter) joinCaches(p *program) []buffer {
	if l.routes == nil || !l.keepsState() {
		return nil
	}
	writers := make([]reflect.Type, len(l.cells)) // on a device
	for _, t := range l.tasks {
		if t.runsOn() == nil || t.ready.Views != nil {
			continue
		}
		for _, slot := range t.out {
			writers[slot] = reflect.TypeOf(t.op)
		}
	}
	caches := make([]buffer, len(p.feeds))
	for i, f := range p.feeds {
		present := l.results[f.output]
		if !f.grows || writers[present] != f.appender || l.routes.deviceOf[present] != f.device {
			continue
		}
		caches[i].outside = true
		l.join(present, &caches[i], 0)
		if past, ok := l.routes.twins[twinKey{p.inputs[f.input].slot, f.device}]; ok {
			l.join(past, &caches[i], 0)
		}
	}
	return caches
}

func (l *layouter) placeOutputs(at int) {
	t := &l.tasks[at]
	if t.ready != nil && t.ready.device == nil {
		l.scratchBytes = max(l.scratchBytes, t.ready.Scratch)
		// A source with no buffer and no constant address lies in storage that will be reused.
		t.allocates = t.allocates || slices.ContainsFunc(t.ready.Views, func(view backend.Alias) bool {
			return l.bufferOf[t.in[view.In]] == nil && l.cells[t.in[view.In]].Data == nil
		})
	}
	if t.allocates {
		return
	}
	for o, slot := range t.out {
		if slot == 0 || l.cells[slot].Bytes == 0 || l.bufferOf[slot] != nil || l.placeView(t, o) || l.placeInPlace(t, at, o) {
			continue
		}
		fresh := &buffer{bytes: l.cells[slot].Bytes, first: at, last: at, writable: true}
		if l.routes != nil {
			fresh.device = l.routes.deviceOf[slot]
		}
		l.buffers = append(l.buffers, fresh)
		l.join(slot, fresh, 0)
		l.absorbParts(t, o)
	}
}

// absorbParts moves each buffer that is all of an input to where the task would copy it.
func (l *layouter) absorbParts(t *task, out int) {
	whole := l.bufferOf[t.out[out]]
	for _, part := range t.ready.Parts {
		if part.Out != out || part.In >= len(t.in) {
			continue
		}
		source := t.in[part.In]
		host := l.bufferOf[source]
		if host == nil || host == whole || host.outside || host.device != nil || whole.device != nil || host.bytes != l.cells[source].Bytes {
			continue
		}
		if host.depth == maxPartDepth {
			continue
		}
		for _, member := range host.members {
			l.join(member.slot, whole, part.Offset+member.offset)
		}
		whole.first = min(whole.first, host.first)
		whole.depth = max(whole.depth, host.depth+1)
		host.outside = true
	}
}

func (l *layouter) placeView(t *task, out int) bool {
	for _, view := range t.ready.Views {
		if view.Out != out {
			continue
		}
		if source := t.in[view.In]; l.bufferOf[source] != nil {
			l.join(t.out[out], l.bufferOf[source], l.offsetOf[source]+view.Offset)
		} else if t.ready.device != nil {
			l.cells[t.out[out]].Remote = nonEmpty(l.cells[source].Remote.Part(view.Offset, l.cells[t.out[out]].Bytes))
		} else {
			l.cells[t.out[out]].Data = unsafe.Add(l.cells[source].Data, view.Offset)
		}
		return true
	}
	return false
}

func (l *layouter) placeInPlace(t *task, at, out int) bool {
	for _, offer := range t.ready.InPlace {
		if offer.Out != out || offer.In >= len(t.in) {
			continue
		}
		source := t.in[offer.In]
		host := l.bufferOf[source]
		if host == nil || !host.writable || host.last > at || l.cells[source].Bytes != l.cells[t.out[out]].Bytes {
			continue
		}
		if l.sharers(t.in, host) == 1 && l.sharers(t.out, host) == 0 {
			l.join(t.out[out], host, l.offsetOf[source])
			return true
		}
	}
	return false
}

func (l *layouter) sharers(slots []int32, host *buffer) (count int) {
	for _, slot := range slots {
		if l.bufferOf[slot] == host {
			count++
		}
	}
	return count
}

// giveToCaller moves a buffer that is all of an output out of the arena, which saves a copy.
func (l *layouter) giveToCaller(slot int32) []placement {
	host := l.bufferOf[slot]
	if host == nil || host.outside || host.device != nil || host.bytes != l.cells[slot].Bytes {
		return nil
	}
	host.outside = true
	return host.members
}

// pack gives each buffer of a device the lowest offset that is free for its lifetime.
func (l *layouter) pack(on *deviceState, align int) (placements []placement, end int64) {
	// Where more buffers than this are live, only some look for a gap, so that time stays linear.
	const searched = 256
	var live []*buffer // by offset
	placed := 0
	for _, b := range l.buffers {
		if b.outside || b.device != on {
			continue
		}
		at := len(live) - 1
		placed++
		if placed%(len(live)/searched+1) == 0 {
			live, at = slices.DeleteFunc(live, func(other *buffer) bool { return other.last < b.first }), 0
		}
		// The spare line keeps buffers of equal, round sizes from meeting in the same cache sets.
		b.bytes = (b.bytes+align-1)&^(align-1) + align
		for first := at; at < len(live) && (live[at].offset-b.offset < b.bytes || first > 0); at++ {
			b.offset = live[at].offset + live[at].bytes
		}
		live = slices.Insert(live, at, b)
		end = max(end, int64(b.offset)+int64(b.bytes))
		for _, member := range b.members {
			placements = append(placements, placement{member.slot, b.offset + member.offset})
		}
	}
	return placements, end
}

// shareStorages lets values outside the arena reuse each other's tensors.
func (l *layouter) shareStorages() {
	var free []int
	var occupants []int32    // by storage
	freed := map[int][]int{} // by the last task that needs them
	for at := range l.tasks {
		t, first := &l.tasks[at], len(l.inStorage)
		for _, slot := range t.out {
			if slot == 0 || !t.allocates {
				continue
			}
			if len(free) == 0 {
				free, l.storages = append(free, l.storages), l.storages+1
				occupants = append(occupants, 0)
			}
			storage, last := free[len(free)-1], max(at, l.lastRead[slot])
			free, freed[last] = free[:len(free)-1], append(freed[last], storage)
			if occupants[storage] != 0 {
				t.replaced = append(t.replaced, occupants[storage])
			}
			occupants[storage] = slot
			l.inStorage = append(l.inStorage, placement{slot, storage})
		}
		t.stored, free = l.inStorage[first:], append(free, freed[at]...)
	}
}
