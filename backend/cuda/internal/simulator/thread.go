package simulator

import (
	"fmt"
	"slices"
)

const warpSize = 32

type state uint8

const (
	running state = iota
	atWarp        // it waits at an instruction that its warp does together
	atBarrier
	ended
)

type thread struct {
	*kernel
	id, next int
	state    state
	callers  []int
	r        []uint64
	memory   [][]byte // by variable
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

func (k *kernel) launch(groups, size int, arguments [][]byte, regions []region) (err error) {
	var current *thread
	defer catch(&err, func() string {
		if current == nil {
			return k.name
		}
		return fmt.Sprintf("%s, thread %d of group %d, at %q", k.name, current.id, current.r[groupID], k.code[current.next-1].text)
	})
	if groups < 1 || size < 1 || size > k.maxGroup || len(arguments) != len(k.entry.parameters) {
		fail("got %d groups of %d with %d arguments, want groups of at most %d with %d", groups, size, len(arguments), k.maxGroup, len(k.entry.parameters))
	}
	for i, index := range k.entry.parameters {
		if data := k.variables[index].data; copy(data, arguments[i]) != len(data) || len(data) != len(arguments[i]) {
			fail("argument %d has %d bytes, want %d", i, len(arguments[i]), len(data))
		}
	}
	k.regions = regions
	for len(k.threads) < size {
		k.threads = append(k.threads, k.newThread(len(k.threads)))
	}
	for group := range groups {
		k.resetShared()
		for i := range size {
			t := &k.threads[i]
			t.next, t.state, t.callers = k.entry.start, running, nil
			t.r[threadID], t.r[groupID], t.r[groupSize] = uint64(i), uint64(group), uint64(size)
		}
		for waiting := true; waiting; waiting = passBarrier(k.threads[:size]) {
			k.epoch++
			for warp := range slices.Chunk(k.threads[:size], warpSize) {
				for again := true; again; again = stepTogether(warp) {
					for i := range warp {
						current = &warp[i]
						current.run()
					}
				}
			}
		}
	}
	return nil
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
	if !slices.ContainsFunc(warp, func(t thread) bool { return t.state == atWarp }) {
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
