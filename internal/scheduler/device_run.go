package scheduler

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/link"
)

// deviceState is what a runner holds on devices.
type deviceState struct {
	arenas     []*backend.Buffer    // by site
	recordings []*backend.Recording // by stretch, once the binding has run before
	repeated   bool
	delivering bool // outputs, which may be inputs too, have begun to change, so the run cannot start again
	faults     []byte
}

func (d *deviceState) forgetRecordings() {
	for _, recording := range d.recordings {
		recording.Free()
	}
	d.recordings, d.repeated = nil, false
}

func (d *deviceState) free() {
	d.forgetRecordings()
	for _, arena := range d.arenas {
		arena.Free()
	}
	d.arenas = nil
}

// adoptRoutes points the cells of values on devices into the runner's arenas.
func (r *runner) adoptRoutes(routes *routes) {
	d := &r.devices
	d.forgetRecordings()
	if routes == nil {
		return
	}
	if d.arenas == nil {
		d.arenas = make([]*backend.Buffer, len(routes.areas))
	}
	for i, on := range r.plan.sites {
		a := &routes.areas[i]
		if size := a.size(); d.arenas[i] == nil {
			d.arenas[i] = on.NewBuffer(size)
		} else if had := d.arenas[i].Span().Size; size > had {
			d.arenas[i].Free()
			d.arenas[i] = on.NewBuffer(max(size, int(min(int64(had+had/4), on.spare(r.plan)))))
		}
		for _, p := range a.values {
			cell := &r.state.Cells[p.slot]
			cell.Remote = remoteOf(d.arenas[i].Span().Part(p.offset, cell.Bytes))
		}
	}
}

// runRouted does the tasks of a binding that uses devices, and waits for them.
func (r *runner) runRouted(routes *routes, in []link.Cell) error {
	d := &r.devices
	for i, input := range r.plan.inputs {
		r.state.Cells[input.slot].Remote = in[i].Remote
	}
	for i, on := range r.plan.sites {
		if span := r.faultSpan(on); span.Size > 0 {
			d.faults = append(d.faults[:0], make([]byte, span.Size)...)
			if err := on.Write(span, d.faults); err != nil {
				return routes.areas[i].failing[0].fault(err)
			}
		}
	}
	// Recording costs more than a run saves, so dims that come once are not recorded.
	if d.repeated && d.recordings == nil && r.plan.observe == nil {
		d.recordings = make([]*backend.Recording, len(routes.stretches))
	}
	for i, s := range routes.stretches {
		if err := r.runStretch(i, s); s.site == nil && err != nil && !errors.Is(err, errCancelled) {
			return cmp.Or(r.readFaults(routes), err) // the host may have been given what failed work left
		} else if err != nil {
			return err
		}
	}
	d.repeated, r.current = true, nil
	return r.readFaults(routes)
}

func (r *runner) faultSpan(on *site) backend.Span {
	a := &r.binding.routes.areas[on.index]
	return r.devices.arenas[on.index].Span().Part(a.faults, len(a.failing)*faultBytes)
}

func (r *runner) readFaults(routes *routes) error {
	for i, on := range r.plan.sites {
		span := r.faultSpan(on)
		report := slices.Grow(r.devices.faults[:0], span.Size)[:span.Size]
		if err := on.Read(report, span); err != nil {
			return err
		}
		for at, t := range routes.areas[i].failing {
			if err := t.ready.explainFault(report[at*faultBytes:]); err != nil {
				return t.fault(err)
			}
		}
		if err := on.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// recorder takes the work of steps in a device's place.
type recorder []backend.Work

func (list *recorder) Launch(work backend.Work) error {
	*list = append(*list, work)
	return nil
}

func (r *runner) runStretch(index int, s stretch) error {
	recordings := r.devices.recordings
	switch {
	case s.site == nil:
		return r.runTasks(s.tasks)
	case recordings == nil:
		return r.launch(s, s.site.Device)
	case recordings[index] == nil:
		var work recorder
		err := r.launch(s, &work)
		if err == nil {
			recordings[index], err = s.site.Record(work, backend.ByDependencies)
		}
		if err != nil {
			return err
		}
	}
	if err := recordings[index].Replay(); err != nil || !r.state.Team.Cancelled() {
		return err
	}
	return errCancelled
}

func (r *runner) launch(s stretch, queue any) error {
	a, state := &r.binding.routes.areas[s.site.index], r.state
	state.Queue, state.RemoteScratch = queue, remoteOf(r.devices.arenas[s.site.index].Span().Part(a.scratch, a.scratchBytes))
	defer func() { state.Queue = nil }()
	for i := range s.tasks {
		if state.Fault = (link.Remote{}); s.tasks[i].ready.Explain != nil {
			state.Fault = remoteOf(r.faultSpan(s.site).Part(s.tasks[i].faultAt*faultBytes, faultBytes))
		}
		if err := r.runTasks(s.tasks[i : i+1]); err != nil {
			return err
		}
	}
	return nil
}
