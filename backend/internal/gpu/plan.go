package gpu

import (
	"cmp"
	"fmt"
	"math"
	"sync"

	"github.com/tenon/tenon/backend"
)

// maxIndex bounds every count and place, and leaves kernels room to step past the end of one in 32 bits.
const maxIndex = math.MaxInt32 - 1<<20

// plan collects the launches of one node's step. After an error it collects no more.
type plan struct {
	*backend.Node
	*device
	launches []backend.Step
	rare     bool // the launches that are being planned may never run
	err      error
}

// span finds an argument's memory in a run.
type span func(*backend.Frame) backend.Span

type spans []span

func in(i int) span  { return func(f *backend.Frame) backend.Span { return f.InSpan(i) } }
func out(i int) span { return func(f *backend.Frame) backend.Span { return f.OutSpan(i) } }

func absent(*backend.Frame) backend.Span { return backend.Span{} }

func (s spans) of(f *backend.Frame) []backend.Span {
	list := make([]backend.Span, len(s))
	for i, find := range s {
		list[i] = find(f)
	}
	return list
}

// scratch reserves so many 32-bit words.
func (p *plan) scratch(words int) span {
	if p.limit(words); p.err != nil {
		return absent
	}
	return backend.NewScratch[float32](p.Node, words).Span
}

// fault returns where a kernel reports a bad value, which explain makes an error of.
func (p *plan) fault(explain func(value int64) error) span {
	p.MayFail(explain)
	return (*backend.Frame).FaultSpan
}

func (p *plan) decline(format string, args ...any) {
	p.err = cmp.Or(p.err, backend.Decline(fmt.Sprintf(format, args...)))
}

// limit declines a number that a kernel could not work with.
func (p *plan) limit(n int) {
	if n > maxIndex || n < -maxIndex {
		p.decline("%d is too large for 32-bit indices", n)
	}
}

// launchItems is launchGroups for a kernel that has a work-item for each of count things.
func (p *plan) launchItems(program *Program, entry string, count int, params any, reads, writes spans) {
	p.launchGroups(program, entry, ceilDiv(count, program.Group), params, reads, writes)
}

func (p *plan) launchGroups(program *Program, entry string, groups int, params any, reads, writes spans) {
	p.launch(program, entry, &Task{Groups: groups, Params: p.encode(params)}, reads, writes)
}

func (p *plan) launch(program *Program, entry string, task *Task, reads, writes spans) {
	if t := p.traits; t.MaxGroup < groupSize || t.LocalMemory < localMemory {
		p.decline("the device's groups have %d work-items and %d bytes, want %d and %d", t.MaxGroup, t.LocalMemory, groupSize, localMemory)
	}
	p.limit(task.Groups)
	if p.err != nil || task.Groups == 0 {
		return
	}
	task.Group = program.Group
	target := p.target
	load := sync.OnceValue(func() (err error) {
		task.Function, err = target.Function(program, entry)
		return err
	})
	if !p.rare {
		p.err = load()
	}
	p.launches = append(p.launches, func(f *backend.Frame) error {
		if err := load(); err != nil {
			return err
		}
		return f.Launch(backend.Work{Task: task, Reads: reads.of(f), Writes: writes.of(f)})
	})
}

// ifAligned plans two ways, of which a run takes the first if the spans start at multiples of 16 bytes.
// Only a view can start elsewhere, so the programs of the second way are not loaded until it is taken.
func (p *plan) ifAligned(these spans, aligned, otherwise func()) {
	if len(these) == 0 {
		aligned()
		return
	}
	before := p.launches
	p.launches = nil
	aligned()
	usual := inTurn(p.launches)
	p.launches, p.rare = nil, true
	otherwise()
	rare := inTurn(p.launches)
	p.launches, p.rare = before, false
	p.launches = append(p.launches, func(f *backend.Frame) error {
		for _, find := range these {
			if find(f).Offset%16 != 0 {
				return rare(f)
			}
		}
		return usual(f)
	})
}

func inTurn(steps []backend.Step) backend.Step {
	return func(f *backend.Frame) error {
		for _, step := range steps {
			if err := step(f); err != nil {
				return err
			}
		}
		return nil
	}
}

func (p *plan) step() (backend.Step, error) {
	if p.err != nil || len(p.launches) == 0 {
		return nil, p.err
	}
	return inTurn(p.launches), nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, unit int) int { return ceilDiv(a, unit) * unit }
