package scheduler

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tenon/tenon/operator"
)

// explainPlacement says why steps are not on the first backend, and what each device holds and copies.
func (p *program) explainPlacement(text *strings.Builder, b *binding) {
	for i, s := range p.steps {
		where, why := s.backend, s.why
		if b != nil && b.prepared[i] != nil {
			if b.prepared[i].known {
				continue
			}
			where, why = cmp.Or(b.prepared[i].backend, where), cmp.Or(b.prepared[i].why, why)
		} else if b != nil && s.device != nil {
			where, why = where+" or the host", "its dims come from data, so it is placed when it is reached"
		}
		if why != "" && why != "forced" {
			fmt.Fprintf(text, "step %d (%s) is on %s: %s\n", i, operator.Name(s.op), where, why)
		}
	}
	for _, on := range p.devices {
		fmt.Fprintf(text, "%s (%s): weights %d bytes", on.backend, on.Info().Name, on.weights)
		if b != nil && b.routes != nil {
			sent, fetched := p.copies(b, on)
			fmt.Fprintf(text, ", arena %d bytes; a run copies %v to it and %v back", b.routes.areas[on.index].size(), sent, fetched)
		}
		text.WriteString("\n")
	}
}

type traffic struct{ values, bytes int }

func (t traffic) String() string { return fmt.Sprintf("%d values (%d bytes)", t.values, t.bytes) }

func (p *program) copies(b *binding, on *deviceState) (sent, fetched traffic) {
	stays := map[int32]bool{}
	for _, f := range p.feeds {
		if result := b.results[f.output]; b.keepsState() && f.device == on && b.routes.deviceOf[result] == on {
			stays[result] = true
			stays[b.routes.twins[twinKey{p.inputs[f.input].slot, on}]] = b.routes.takenBy[f.input] == on
		}
	}
	count := func(t *traffic, twin int32) {
		if b.routes.deviceOf[twin] == on && !stays[twin] {
			t.values, t.bytes = t.values+1, t.bytes+b.cells[twin].Bytes
		}
	}
	for _, t := range b.tasks {
		switch t.op.(type) {
		case upload:
			count(&sent, t.out[0])
		case download:
			count(&fetched, t.in[0])
		}
	}
	for _, slot := range b.results {
		count(&fetched, slot)
	}
	return sent, fetched
}

// describePlaces adds where on a device each value lies that is computed there.
func (r *routes) describePlaces(b *binding, places map[int32]string) {
	offsets := map[int32]int{}
	for _, a := range r.areas {
		for _, at := range a.values {
			offsets[at.slot] = at.offset
		}
	}
	for key, twin := range r.twins {
		if offset, inArena := offsets[twin]; inArena && places[key.slot] == "" {
			places[key.slot] = fmt.Sprintf("%s arena %d+%d", key.device.backend, offset, b.cells[twin].Bytes)
		}
	}
}
