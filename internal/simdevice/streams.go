package simdevice

import (
	"bytes"

	"github.com/tenon/tenon/backend"
)

// Streamer is a [Driver] that implements [backend.Streamer] and [backend.Updater].
// All that is on a stream, copies included, waits until that stream is waited for.
type Streamer struct {
	Driver
	Streams, Waits, Updates int
	// BeforeWait, unless it is nil, is called as a stream is waited for. Its error is the wait's.
	BeforeWait func() error
}

// Update implements [backend.Updater].
func (d *Streamer) Update(r backend.Replayer, work []backend.Work, changed []int) error {
	d.count(&d.Updates, len(changed))
	for _, i := range changed {
		r.(*replayer).work[i] = work[i]
	}
	return nil
}

// NewStream implements [backend.Streamer].
func (d *Streamer) NewStream() (backend.Stream, error) {
	d.count(&d.Streams, 1)
	return &stream{driver: d}, nil
}

type stream struct {
	driver  *Streamer
	pending []func()
}

func (s *stream) add(count *int, amount int, do func()) error {
	s.driver.count(count, amount)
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
	work := append([]backend.Work(nil), r.(*replayer).work...)
	return s.add(&s.driver.Replays, 1, func() { perform(work...) })
}

func (s *stream) Sync() error {
	pending := s.pending
	s.pending = nil
	s.driver.count(&s.driver.Waits, 1)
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
	s.driver.count(&s.driver.Streams, -1)
	return nil
}
