package backendtest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"

	"github.com/tenon/tenon/backend"
)

// memoryChecks are the parts of the device contract that need no kernel.
var memoryChecks = []struct {
	name  string
	check func(*backend.Device) error
}{
	{"lazy allocation", checkLaziness},
	{"copies at offsets", checkCopies},
	{"order of copies", checkOrder},
	{"calls from many goroutines", checkGoroutines},
	{"out of memory", checkExhaustion},
}

// mirror is a buffer, and what it should hold.
type mirror struct {
	device *backend.Device
	buffer *backend.Buffer
	want   []byte
}

func newMirror(d *backend.Device, random *rand.Rand, size int) (*mirror, error) {
	m := &mirror{d, d.NewBuffer(size), make([]byte, size)}
	return m, m.write(random, 0, size)
}

// write spoils what it has written from, which the driver must no longer need.
func (m *mirror) write(random *rand.Rand, offset, size int) error {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	copy(m.want[offset:], data)
	err := m.device.Write(m.buffer.Span().Part(offset, size), data)
	clear(data)
	return err
}

func (m *mirror) copyFrom(offset int, from *mirror, fromOffset, size int) error {
	copy(m.want[offset:][:size], from.want[fromOffset:])
	return m.device.Copy(m.buffer.Span().Part(offset, size), from.buffer.Span().Part(fromOffset, size))
}

func (m *mirror) read(offset, size int) error {
	got := poisoned(size)
	if err := m.device.Read(got, m.buffer.Span().Part(offset, size)); err != nil {
		return err
	}
	if at := firstDifference(got, m.want[offset:][:size]); at >= 0 {
		return fmt.Errorf("byte %d of the buffer reads as %#02x, want %#02x", offset+at, got[at], m.want[offset+at])
	}
	return nil
}

func (m *mirror) check() error { return m.read(0, len(m.want)) }

// withPair calls check on two buffers of a size.
func withPair(d *backend.Device, size int, check func(a, b *mirror, random *rand.Rand) error) error {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	a, errA := newMirror(d, random, size)
	defer a.buffer.Free()
	b, errB := newMirror(d, random, size)
	defer b.buffer.Free()
	if err := cmp.Or(errA, errB, a.check(), b.check()); err != nil {
		return fmt.Errorf("after writing two whole buffers of %d bytes: %w", size, err)
	}
	return check(a, b, random)
}

// room returns the most that one more buffer may take.
func room(d *backend.Device) int64 {
	used, budget := d.Usage()
	return min(budget-used, d.Info().LargestBuffer)
}

func checkLaziness(d *backend.Device) error {
	if info := d.Info(); info.Name == "" || info.Memory <= 0 || info.LargestBuffer > info.Memory {
		return fmt.Errorf("the driver describes %+v, want a name, and memory for its largest buffer", info)
	}
	before, _ := d.Usage()
	b := d.NewBuffer(3)
	defer b.Free()
	unused, _ := d.Usage()
	err := d.Write(b.Span().Part(1, 1), []byte{1})
	if used, _ := d.Usage(); err == nil && (unused != before || used != before+3 || b.Handle() == nil) {
		return fmt.Errorf("a buffer of 3 bytes takes %d, and %d once written, with the handle %v; want 0, 3 and a handle", unused-before, used-before, b.Handle())
	}
	return err
}

func checkCopies(d *backend.Device) error {
	const size = 1021
	return withPair(d, size, func(a, b *mirror, random *rand.Rand) error {
		for _, c := range []struct{ to, from, size int }{{0, 512, 256}, {64, 0, 4}, {3, 700, 1}, {901, 17, 119}, {size - 5, 2, 5}, {7, size - 33, 33}} {
			for _, step := range []struct {
				what string
				do   func() error
			}{
				{"a read", func() error { return a.read(c.to, c.size) }},
				{"a write", func() error { return a.write(random, c.to, c.size) }},
				{fmt.Sprint("a copy from offset ", c.from, " of another buffer"), func() error { return a.copyFrom(c.to, b, c.from, c.size) }},
				{fmt.Sprint("a copy from offset ", c.from, " of the same buffer"), func() error { return a.copyFrom(c.to, a, c.from, c.size) }},
			} {
				if err := cmp.Or(step.do(), d.Sync(), a.check(), b.check()); err != nil {
					return fmt.Errorf("%s, of %d bytes at offset %d: %w", step.what, c.size, c.to, err)
				}
			}
		}
		return nil
	})
}

// checkOrder never waits, and overwrites what each copy reads as soon as it has been asked for.
func checkOrder(d *backend.Device) error {
	const parts = 8
	part := int(min(room(d)/(4*parts), 1<<16))
	return withPair(d, parts*part, func(a, b *mirror, random *rand.Rand) error {
		for i := range parts {
			if err := cmp.Or(a.write(random, 0, part), a.copyFrom(part, a, 0, part), b.copyFrom(i*part, a, part, part)); err != nil {
				return err
			}
		}
		if err := cmp.Or(b.check(), a.check()); err != nil {
			return fmt.Errorf("after writes and copies with no Sync between them: %w", err)
		}
		return nil
	})
}

// checkGoroutines finds a driver whose context belongs to the thread that made it.
func checkGoroutines(d *backend.Device) error {
	errs := make([]error, 4)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			errs[i] = safely(func() error { return checkCopies(d) })
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// checkExhaustion fills the device, or 256 MB of a larger one, until it refuses. After all
// is freed, as much must fit again.
func checkExhaustion(d *backend.Device) error {
	before, budget := d.Usage()
	defer d.SetBudget(budget)
	d.SetBudget(min(budget, before+256<<20))
	size, fitted := int(max(room(d)/4, 1)), -1
	for range 3 {
		var buffers []*backend.Buffer
		var err error
		for err == nil {
			buffers = append(buffers, d.NewBuffer(size))
			err = d.Write(buffers[len(buffers)-1].Span().Part(size-1, 1), []byte{1})
		}
		for _, b := range buffers {
			b.Free()
		}
		switch count := len(buffers) - 1; {
		case !errors.Is(err, backend.ErrDeviceMemory):
			return fmt.Errorf("after %d buffers of %d bytes: %w; want an error that wraps ErrDeviceMemory", count, size, err)
		case count < fitted:
			return fmt.Errorf("%d buffers of %d bytes fitted, and after they were freed only %d; want Free to give memory back", fitted, size, count)
		default:
			fitted = count
		}
	}
	return checkCopies(d)
}
