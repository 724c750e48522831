package abacus

import "github.com/tenon/tenon/backend"

// driver keeps its memory in byte slices. Like a real device it queues work, and does it when something must wait.
type driver struct{ queue []func() }

func bytesOf(s backend.Span) []byte {
	if s.Size == 0 {
		return nil // an absent or empty value has no buffer
	}
	return s.Buffer.Handle().([]byte)[s.Offset:][:s.Size]
}

func (*driver) Describe() backend.DeviceInfo {
	return backend.DeviceInfo{Name: "abacus", Memory: 64 << 20}
}
func (*driver) Allocate(size int) (any, error) { return make([]byte, size), nil }
func (*driver) Free(any)                       {}
func (*driver) Close() error                   { return nil }

func (d *driver) Write(to backend.Span, from []byte) error {
	d.drain()
	copy(bytesOf(to), from)
	return nil
}

func (d *driver) Read(to []byte, from backend.Span) error {
	d.drain()
	copy(to, bytesOf(from))
	return nil
}

func (d *driver) Copy(to, from backend.Span) error {
	return d.Launch(backend.Work{Task: func() { copy(bytesOf(to), bytesOf(from)) }})
}

func (d *driver) Launch(work backend.Work) error {
	d.queue = append(d.queue, work.Task.(func()))
	return nil
}

func (d *driver) Sync() error {
	d.drain()
	return nil
}

func (d *driver) drain() {
	for _, task := range d.queue {
		task()
	}
	d.queue = nil
}
