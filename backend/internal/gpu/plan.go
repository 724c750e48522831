package gpu

import (
	"cmp"
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
)

// maxIndex bounds every count and place, and leaves kernels room to step past the end of one in 32 bits.
const maxIndex = math.MaxInt32 - 1<<20

// plan collects the launches of one node's step. After an error it collects no more.
type plan struct {
	*backend.Node
	*device
	launches []backend.Step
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
	p.limit(words)
	if p.err != nil {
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
	if t := p.traits; t.MaxGroup < groupSize || t.LocalMemory < localMemory {
		p.decline("the device's groups have %d work-items and %d bytes, want %d and %d", t.MaxGroup, t.LocalMemory, groupSize, localMemory)
	}
	p.limit(groups)
	task := &Task{Groups: groups, Group: program.Group, Params: p.encode(params)}
	if p.err == nil && groups > 0 {
		task.Function, p.err = p.target.Function(program, entry)
		p.launches = append(p.launches, func(f *backend.Frame) error {
			return f.Launch(backend.Work{Task: task, Reads: reads.of(f), Writes: writes.of(f)})
		})
	}
}

func (p *plan) step() (backend.Step, error) {
	launches := p.launches
	if p.err != nil || len(launches) == 0 {
		return nil, p.err
	}
	return func(f *backend.Frame) error {
		for _, launch := range launches {
			if err := launch(f); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
