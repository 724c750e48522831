package simulator

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend/internal/gpu"
)

const warpSize = 32

type state uint8

const (
	running state = iota
	atWarp        // it waits at an instruction that its warp does together
	atBarrier
	blocked // at an mbarrier
	ended
)

type thread struct {
	*kernel
	id, next int
	phase    int // counts the barriers of its warp
	state    state
	callers  []int
	r        []uint64
	memory   [][]byte // by variable
	deferred
}

// fault is a panic that becomes an error.
type fault string

func fail(format string, args ...any) { panic(fault(fmt.Sprintf(format, args...))) }

func catch(err *error, where func() string) {
	switch r := recover().(type) {
	case nil:
	case fault:
		*err = fmt.Errorf("%s: %s", where(), r)
	default:
		panic(r)
	}
}

// launch takes the addresses of the regions, and then the task's own arguments.
func (k *kernel) launch(task *gpu.Task, regions []region) (err error) {
	groups, size := task.Groups, task.Group
	var current *thread
	defer catch(&err, func() string {
		if current == nil {
			return k.name
		}
		return fmt.Sprintf("%s, thread %d of group %d, at %q", k.name, current.id, current.r[groupID], k.code[current.next-1].text)
	})
	arguments := k.take(task, regions)
	if groups < 1 || size < 1 || size > k.maxGroup || len(arguments) != len(k.entry.parameters) {
		fail("got %d groups of %d with %d arguments, want groups of at most %d with %d", groups, size, len(arguments), k.maxGroup, len(k.entry.parameters))
	}
	for i, index := range k.entry.parameters {
		if data := k.variables[index].data; copy(data, arguments[i]) != len(data) || len(data) != len(arguments[i]) {
			fail("argument %d has %d bytes, want %d", i, len(arguments[i]), len(data))
		}
	}
	for len(k.threads) < size {
		k.threads = append(k.threads, k.newThread(len(k.threads)))
	}
	for group := range groups {
		k.resetShared()
		for i := range size {
			t := &k.threads[i]
			t.next, t.state, t.callers = k.entry.start, running, nil
			t.r[threadID], t.r[groupID], t.r[groupSize] = uint64(i), uint64(group), uint64(size)
			t.r[groupCount], t.deferred = uint64(groups), deferred{}
		}
		for waiting := true; waiting; waiting = passBarrier(k.threads[:size]) {
			k.epoch++
			k.runToBarrier(k.threads[:size], &current)
		}
	}
	return nil
}

// take keeps what a launch gives, and returns its arguments. That of a tensor map starts with its number.
func (k *kernel) take(task *gpu.Task, regions []region) (arguments [][]byte) {
	const mapBytes, mostShared = 128, 227 << 10
	k.regions, k.maps = regions, nil
	for _, r := range regions {
		arguments = append(arguments, binary.LittleEndian.AppendUint64(nil, r.address))
	}
	if task.Params != nil {
		arguments = append(arguments, task.Params)
	}
	for i, m := range task.Maps {
		k.maps = append(k.maps, newTensorMap(m, regions[m.Span]))
		arguments = append(arguments, bytes.Repeat([]byte{byte(i)}, mapBytes))
	}
	if task.Shared > mostShared {
		fail("%d bytes of shared memory are wanted, and no GPU has over %d", task.Shared, mostShared)
	}
	if i := slices.IndexFunc(k.variables, func(v variable) bool { return v.name == "dynamic" }); i >= 0 && len(k.dynamic) != task.Shared {
		k.dynamic, k.threads = make([]byte, task.Shared), nil
		k.variables[i].data = k.dynamic
	}
	return arguments
}

// runToBarrier lets each warp go as far as it can, until none is blocked.
func (k *kernel) runToBarrier(group []thread, current **thread) {
	for {
		before := k.events
		for warp := range slices.Chunk(group, warpSize) {
			for again := true; again; again = !anyIs(blocked, warp) && stepTogether(warp) {
				for i := range warp {
					*current = &warp[i]
					warp[i].run()
				}
			}
		}
		if !anyIs(blocked, group) {
			return
		}
		if k.events == before {
			fail("the group is deadlocked")
		}
	}
}

func anyIs(s state, threads []thread) bool {
	for i := range threads {
		if threads[i].state == s {
			return true
		}
	}
	return false
}

func (k *kernel) newThread(id int) thread {
	t := thread{kernel: k, id: id, r: slices.Clone(k.registers)}
	for i, v := range k.variables {
		if v.space == "local" || v.space == "param" && !slices.Contains(k.entry.parameters, i) {
			v.data = slices.Clone(v.data)
		}
		t.memory = append(t.memory, v.data)
	}
	return t
}

// run goes on until the thread must wait for others.
func (t *thread) run() {
	if t.state == blocked {
		t.state = running
	}
	for code := t.code; t.state == running; {
		in := &code[t.next]
		t.next++
		switch {
		case (t.r[in.guard]&1 == 1) == in.unless:
		case in.run != nil:
			in.run(t)
		default:
			t.state = atWarp
		}
	}
}

func (t *thread) leave() {
	if last := len(t.callers) - 1; last >= 0 {
		t.next, t.callers = t.callers[last], t.callers[:last]
	} else {
		t.state = ended
	}
}

// stepTogether does the instruction that a warp waits at, and reports whether there was one.
func stepTogether(warp []thread) bool {
	if !anyIs(atWarp, warp) {
		return false
	}
	for i := range warp {
		if warp[i].state != atWarp || warp[i].next != warp[0].next || len(warp) != warpSize {
			fail("only a part of a warp reaches an instruction that needs all of it")
		}
		warp[i].state = running
	}
	warp[0].code[warp[0].next-1].warp(warp)
	return true
}

// passBarrier wakes a group, and reports whether any of it was waiting.
func passBarrier(group []thread) bool {
	first := group[0]
	for i := range group {
		if t := &group[i]; t.state != first.state || t.state == atBarrier && t.next != first.next {
			fail("threads 0 and %d do not reach the same barrier", i)
		} else if t.state == atBarrier {
			t.state = running
		}
	}
	return first.state == atBarrier
}
