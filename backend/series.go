package backend

import "slices"

// Series launches lists of work of which each is much like the last, as a decoder's steps
// are. It keeps them as one recording, and changes only the pieces that differ.
// It is for one goroutine at a time.
type Series struct {
	updater   Updater
	last      []Work     // the list before this one
	recording *Recording // nil until two lists have been alike
	changed   []int
}

// NewSeries returns nil unless the driver is an [Updater].
func (d *Device) NewSeries() *Series {
	if updater, ok := d.driver.(Updater); ok {
		return &Series{updater: updater}
	}
	return nil
}

// LaunchAll launches each piece in turn, as the next list of a series. It keeps the pieces, but not the list.
func (q *Queue) LaunchAll(s *Series, work []Work) (err error) {
	alike := mostlySame(s.last, work)
	s.last = append(s.last[:0], work...)
	if !alike {
		// The device can start on the first piece while the rest are launched, which it cannot while they are updated.
		for i := 0; i < len(work) && err == nil; i++ {
			err = q.Launch(work[i])
		}
		return err
	}
	if r := s.recording; r != nil && len(r.work) == len(work) {
		updated := false
		use := func() error {
			r.last[q.index] = q.started.Load()
			return q.useWork(work...)
		}
		err = q.do(use, func() error {
			updated = s.update(work)
			if !updated {
				return nil
			}
			return q.stream.Replay(r.replayer)
		})
		if updated || err != nil {
			return err
		}
	}
	s.recording.Free()
	s.recording, err = q.Record(slices.Clone(work), InOrder)
	if err != nil {
		return err
	}
	return q.Replay(s.recording)
}

// update reports whether the driver has taken the changes. If not, recording anew tells what is wrong with the work, if anything.
func (s *Series) update(work []Work) bool {
	r := s.recording
	s.changed = s.changed[:0]
	for i := range work {
		if !same(&r.work[i], &work[i]) {
			r.work[i], s.changed = work[i], append(s.changed, i)
		}
	}
	return len(s.changed) == 0 || s.updater.Update(r.replayer, work, s.changed) == nil
}

// Free lets go of the series. It may be nil.
func (s *Series) Free() {
	if s != nil {
		s.recording.Free()
		s.recording, s.last = nil, nil
	}
}

func same(a, b *Work) bool {
	return a.Task == b.Task && slices.Equal(a.Reads, b.Reads) && slices.Equal(a.Writes, b.Writes)
}

func mostlySame(a, b []Work) bool {
	if len(a) != len(b) {
		return false
	}
	count := 0
	for i := range a {
		if same(&a[i], &b[i]) {
			count++
		}
	}
	return 2*count > len(a)
}
