package simdevice

import (
	"bytes"
	"sync"

	"github.com/tenon/tenon/backend"
)

// Streamer is a [Driver] that implements [backend.Streamer] and [backend.Updater].
// All that is on a stream, copies included, waits until that stream is waited for.
type Streamer struct {
	Driver
	Streams, Waits, Updates int
	// BeforeWait, unless it is nil, is called as a stream is waited for. Its error is the wait's.
	BeforeWait func() error

	mutex sync.Mutex
}

func (d *Streamer) locked(do func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	do()
}

// Allocate implements [backend.Driver].
func (d *Streamer) Allocate(size int) (handle any, err error) {
	d.locked(func() { handle, err = d.Driver.Allocate(size) })
	return handle, err
}

// Free implements [backend.Driver].
func (d *Streamer) Free(handle any) { d.locked(func() { d.Driver.Free(handle) }) }

// Record implements [backend.Recorder].
func (d *Streamer) Record(work []backend.Work, after [][]int) (r backend.Replayer, err error) {
	d.locked(func() { r, err = d.Driver.Record(work, after) })
	return streamReplayer{r.(*replayer), d}, err
}

type streamReplayer struct {
	*replayer
	streamer *Streamer
}

func (r streamReplayer) Free() { r.streamer.locked(r.replayer.Free) }

// Update implements [backend.Updater].
func (d *Streamer) Update(r backend.Replayer, work []backend.Work, changed []int) error {
	d.locked(func() { d.Updates += len(changed) })
	for _, i := range changed {
		r.(streamReplayer).work[i] = work[i]
	}
	return nil
}

// NewStream implements [backend.Streamer].
func (d *Streamer) NewStream() (backend.Stream, error) {
	d.locked(func() { d.Streams++ })
	return &stream{driver: d}, nil
}

type stream struct {
	driver  *Streamer
	pending []func()
}

func (s *stream) add(count *int, amount int, do func()) error {
	s.driver.locked(func() { *count += amount })
	s.pending = append(s.pending, do)
	return nil
}

func (s *stream) Write(to backend.Span, from []byte) error {
	kept := bytes.Clone(from)
	return s.add(&s.driver.Moved, to.Size, func() { copy(memory(to), kept) })
}

func (s *stream) StartRead(to []byte, from backend.Span) error {
	return s.add(&s.driver.Moved, from.Size, func() { copy(to, memory(from)) })
}

func (s *stream) Copy(to, from backend.Span) error {
	return s.add(&s.driver.Copied, to.Size, func() { copy(memory(to), memory(from)) })
}

func (s *stream) Launch(work backend.Work) error {
	return s.add(&s.driver.Launches, 1, func() { perform(work) })
}

func (s *stream) Replay(r backend.Replayer) error {
	work := append([]backend.Work(nil), r.(streamReplayer).work...)
	return s.add(&s.driver.Replays, 1, func() { perform(work...) })
}

func (s *stream) Sync() error {
	pending := s.pending
	s.pending = nil
	s.driver.locked(func() { s.driver.Waits++ })
	if s.driver.BeforeWait != nil {
		if err := s.driver.BeforeWait(); err != nil {
			return err
		}
	}
	for _, do := range pending {
		do()
	}
	return nil
}

func (s *stream) Close() error {
	s.driver.locked(func() { s.driver.Streams-- })
	return nil
}
