package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
)

func (p *program) explain() string {
	if p.closed {
		return ErrClosed.Error()
	}
	var text strings.Builder
	p.explainSteps(&text)
	for _, rule := range slices.Sorted(maps.Keys(p.report.Applied)) {
		fmt.Fprintf(&text, "rewrote %d: %s\n", p.report.Applied[rule], rule)
	}
	for _, place := range slices.Sorted(maps.Keys(p.report.Declined)) {
		fmt.Fprintf(&text, "declined %s: %s\n", place, p.report.Declined[place])
	}
	return text.String()
}

func (p *program) explainSteps(text *strings.Builder) {
	b := p.bindingToExplain()
	places := p.places(b)
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "step\toperator\tkernel\tinputs\toutputs\tmemory\tnode\tvalues") // a Builder takes every write
	for i, s := range p.steps {
		var ready *prepared
		if b != nil {
			ready = b.prepared[i]
		}
		_, _ = fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", i, operator.Name(s.op), s.kernelText(ready),
			p.slotsText(s.in), p.slotsText(s.out), memoryText(s, b, ready, places), quote(s.name), p.namesText(s))
	}
	_ = table.Flush()
	if b == nil {
		text.WriteString("memory is laid out by the first run\n")
	} else {
		fmt.Fprintf(text, "arena %d bytes, scratch %d bytes\n", b.arenaBytes, b.scratchBytes)
	}
	p.explainPlacement(text, b)
	for i, s := range p.steps {
		for j, body := range s.bodies {
			var inner strings.Builder
			body.explainSteps(&inner)
			fmt.Fprintf(text, "body %d of step %d:\n", j, i)
			for line := range strings.Lines(inner.String()) {
				text.WriteString("  " + line)
			}
		}
	}
}

func (p *program) bindingToExplain() *binding {
	if found, latest := p.bindings.find(nil); found != nil || latest != nil {
		return latest
	}
	in := make([]backend.Cell, len(p.inputs))
	for i, input := range p.inputs {
		info := p.slots[input.slot].info
		if !info.Sized() {
			return nil
		}
		in[i] = backend.Cell{DType: info.DType, Dims: info.Dims()}
	}
	b, err := p.bind("", in, nil, new(pool.Team))
	if err != nil {
		return nil
	}
	return b
}

func (s *step) kernelText(ready *prepared) string {
	if s.bodies != nil {
		return "scheduler"
	}
	names := lists.Map(s.kernels, func(k registrar.Entry) string { return k.Name })
	if ready != nil && ready.kernel != "" {
		names = []string{ready.kernel}
	}
	text := s.backend
	if ready != nil && ready.backend != "" {
		text = ready.backend
	}
	text += " " + strings.Join(names, " or ")
	if s.fallback {
		text += " (fallback)"
	}
	return text
}

func (p *program) slotsText(slots []int32) string {
	const most = 5
	var parts []string
	for _, at := range slots {
		switch s := p.slots[at]; {
		case at == 0:
		case s.remote.Buffer != nil:
			parts = append(parts, "uploaded "+s.info.String())
		case s.released:
			parts = append(parts, "packed "+s.info.String())
		case s.info.Const != nil:
			parts = append(parts, "const "+s.info.String())
		default:
			parts = append(parts, fmt.Sprintf("%%%d %v", at, s.info))
		}
	}
	if len(parts) > most {
		parts = append(parts[:most], fmt.Sprintf("and %d more", len(parts)-most))
	}
	return strings.Join(parts, ", ")
}

// namesText gives the names of a step's results, and those of its weights, where the model has any.
func (p *program) namesText(s *step) string {
	var results, weights []string
	for _, at := range s.out {
		if name := p.slots[at].name; name != "" {
			results = append(results, quote(name))
		}
	}
	for _, at := range s.in {
		if slot := p.slots[at]; slot.name != "" && (slot.released || slot.info.Const != nil) {
			weights = append(weights, quote(slot.name))
		}
	}
	text := strings.Join(results, ", ")
	if weights != nil {
		text += " from " + strings.Join(weights, ", ")
	}
	return strings.TrimSpace(text)
}

func (p *program) places(b *binding) map[int32]string {
	places := map[int32]string{}
	if b == nil {
		return places
	}
	for _, at := range b.inArena {
		places[at.slot] = fmt.Sprintf("arena %d+%d", at.offset, b.cells[at.slot].Bytes)
	}
	if b.routes != nil {
		b.routes.describePlaces(b, places)
	}
	for _, at := range b.inStorage {
		places[at.slot] = fmt.Sprintf("storage %d", at.offset)
	}
	for i, members := range b.inInputs {
		for _, at := range members {
			places[at.slot] = "input " + quote(p.inputs[i].name)
		}
	}
	for i, members := range b.inOutputs {
		for _, at := range members {
			places[at.slot] = "output " + quote(p.outputs[i].name)
		}
	}
	return places
}

func memoryText(s *step, b *binding, ready *prepared, places map[int32]string) string {
	place, placed := places[s.out[0]]
	switch {
	case b == nil:
		return ""
	case ready != nil && ready.known:
		return "known from dims"
	case !placed:
		return "none"
	case ready != nil && len(ready.Views) > 0 && !strings.HasPrefix(place, "storage"):
		return "view of " + place
	}
	return place
}
