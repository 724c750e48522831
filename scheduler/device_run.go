package scheduler

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenon/tenon/backend"
)

// deviceRun is what a runner holds on devices.
type deviceRun struct {
	arenas     []*backend.Buffer // by device
	queues     []*backend.Queue  // by device, during a run
	replays    replays
	series     map[seriesKey]*backend.Series
	work       recorder // of the stretch that goes to a series
	delivering bool     // outputs, which may be inputs too, have begun to change, so the run cannot start again

	faults      [][]byte // by device
	faultsClear bool     // the last run left zeros on the devices, where this one's faults go
}

// seriesKey finds the stretch that is likely to be much the same in the next binding.
type seriesKey struct {
	device  *deviceState
	stretch int
}

// returnQueues waits if the run has failed, since its work may still use the caller's values, and the next run may get another queue.
func (d *deviceRun) returnQueues(failed bool) {
	if failed {
		_ = d.wait() // the run has an error already
	}
	for _, q := range d.queues {
		q.Return()
	}
	d.queues = d.queues[:0]
}

func (d *deviceRun) wait() (err error) {
	for _, q := range d.queues {
		err = cmp.Or(err, q.Sync())
	}
	return err
}

func (d *deviceRun) free() {
	d.replays.forget()
	for _, arena := range d.arenas {
		arena.Free()
	}
	for _, series := range d.series {
		series.Free()
	}
	d.arenas, d.series = nil, nil
}

// adoptRoutes points the cells of values on devices into the runner's arenas.
func (r *runner) adoptRoutes(routes *routes) {
	d := &r.deviceRun
	d.faultsClear = false
	if routes == nil {
		return
	}
	d.replays.turnTo(r.binding)
	if d.arenas == nil {
		d.arenas, d.faults = make([]*backend.Buffer, len(routes.areas)), make([][]byte, len(routes.areas))
	}
	for i, on := range r.plan.devices {
		a := &routes.areas[i]
		if size := a.size(); d.arenas[i] == nil {
			d.arenas[i] = on.NewBuffer(size)
		} else if had := d.arenas[i].Span().Size; size > had {
			d.replays.forget()
			d.arenas[i].Free()
			d.arenas[i] = on.NewBuffer(max(size, int(min(int64(had+had/4), on.spare(r.plan)))))
		}
		for _, p := range a.values {
			cell := &r.frame.Cells[p.slot]
			cell.Remote = nonEmpty(d.arenas[i].Span().Part(p.offset, cell.Bytes))
		}
	}
}

// runRouted does the tasks of a binding that uses devices, and delivers its outputs. Between two
// stretches on a device it waits only for what the host reads, and at the end it waits once.
func (r *runner) runRouted(routes *routes, in, out []backend.Cell) error {
	var bytes int64
	for i := range routes.areas {
		bytes += int64(routes.areas[i].size())
	}
	r.usage.runAccount.device.note(bytes)
	d, failed := &r.deviceRun, true
	for _, on := range r.plan.devices {
		d.queues = append(d.queues, on.Borrow())
	}
	defer func() { d.returnQueues(failed) }()
	for i, input := range r.plan.inputs {
		r.frame.Cells[input.slot].Remote = in[i].Remote
	}
	if err := r.clearFaults(routes); err != nil {
		return err
	}
	if err := r.runStretches(routes); err != nil {
		return err
	}
	if err := r.collect(out); err != nil {
		return err
	}
	// Outputs that stay on a device may be inputs too, so they change only after a run without faults. Their copies end in a wait.
	if len(r.residents.out) == 0 || slices.ContainsFunc(routes.areas, func(a area) bool { return a.failing != nil }) {
		if err := r.readFaults(routes); err != nil {
			return err
		}
	}
	d.replays.present().repeated, d.faultsClear = true, true
	err := r.sendResidents(out)
	failed = err != nil
	return err
}

func (r *runner) runStretches(routes *routes) error {
	// Recording costs more than a run saves, so dims that come once are not recorded.
	if replay := r.deviceRun.replays.present(); replay.repeated && replay.recordings == nil && r.plan.observe == nil {
		replay.recordings = make([]*backend.Recording, len(routes.stretches))
	}
	for i, s := range routes.stretches {
		if err := r.runStretch(i, s); s.device == nil && err != nil && !errors.Is(err, errCancelled) {
			return cmp.Or(r.readFaults(routes), err) // the host may have been given what failed work left
		} else if err != nil {
			return err
		}
	}
	r.current = nil
	return nil
}

func (r *runner) faultSpan(on *deviceState) backend.Span {
	a := &r.binding.routes.areas[on.index]
	return r.deviceRun.arenas[on.index].Span().Part(a.faults, len(a.failing)*faultBytes)
}

func (r *runner) clearFaults(routes *routes) error {
	d := &r.deviceRun
	if d.faultsClear {
		d.faultsClear = false
		return nil
	}
	for i, on := range r.plan.devices {
		span := r.faultSpan(on)
		d.faults[i] = append(d.faults[i][:0], make([]byte, span.Size)...)
		if span.Size == 0 {
			continue
		}
		if err := d.queues[i].Write(span, d.faults[i]); err != nil {
			return routes.areas[i].failing[0].fault(err)
		}
	}
	return nil
}

// readFaults waits for the devices, and returns the first failure that their work has reported.
func (r *runner) readFaults(routes *routes) error {
	d := &r.deviceRun
	for i, on := range r.plan.devices {
		if span := r.faultSpan(on); span.Size > 0 {
			if err := d.queues[i].StartRead(d.faults[i], span); err != nil {
				return err
			}
		}
	}
	if err := d.wait(); err != nil {
		return err
	}
	for i, report := range d.faults {
		for at, t := range routes.areas[i].failing {
			if err := t.ready.explainFault(report[at*faultBytes:]); err != nil {
				return t.fault(err)
			}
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

func (r *runner) runStretch(index int, s stretch) (err error) {
	d := &r.deviceRun
	switch {
	case s.device == nil:
		return r.runTasks(s.tasks)
	case d.replays.present().recordings != nil:
		err = r.replay(index, s)
	default:
		err = r.launchAnew(index, s)
	}
	if err == nil && r.frame.Team.Cancelled() {
		return errCancelled
	}
	return err
}

func (r *runner) replay(index int, s stretch) (err error) {
	recordings, queue := r.deviceRun.replays.present().recordings, r.deviceRun.queues[s.device.index]
	if recordings[index] == nil {
		var work recorder
		if err := r.launch(s, &work); err != nil {
			return err
		}
		recordings[index], err = queue.Record(work, backend.ByDependencies)
		if err != nil {
			return err
		}
	}
	return queue.Replay(recordings[index])
}

// launchAnew starts a stretch whose dims are new. The first time, it
// launches step by step, so that an error names its node. Later it goes through a series, if the device has those.
func (r *runner) launchAnew(index int, s stretch) error {
	d, key := &r.deviceRun, seriesKey{s.device, index}
	series, seen := d.series[key]
	if !seen && r.plan.observe == nil {
		if d.series == nil {
			d.series = map[seriesKey]*backend.Series{}
		}
		d.series[key] = s.device.NewSeries()
	}
	if series == nil {
		return r.launch(s, d.queues[s.device.index])
	}
	d.work = d.work[:0]
	if err := r.launch(s, &d.work); err != nil {
		return err
	}
	return d.queues[s.device.index].LaunchAll(series, d.work)
}

func (r *runner) launch(s stretch, queue backend.Launcher) error {
	a, state := &r.binding.routes.areas[s.device.index], r.frame
	state.Queue, state.RemoteScratch = queue, nonEmpty(r.deviceRun.arenas[s.device.index].Span().Part(a.scratch, a.scratchBytes))
	defer func() { state.Queue = nil }()
	for i := range s.tasks {
		state.Fault = backend.Span{}
		if s.tasks[i].ready.Explain != nil {
			state.Fault = nonEmpty(r.faultSpan(s.device).Part(s.tasks[i].faultAt*faultBytes, faultBytes))
		}
		if err := r.runTasks(s.tasks[i : i+1]); err != nil {
			return err
		}
	}
	return nil
}
