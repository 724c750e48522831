package backend_test

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/simdevice"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func streaming(t *testing.T) (*simdevice.Streamer, *backend.Device) {
	driver := &simdevice.Streamer{Driver: simdevice.Driver{Size: 100}}
	d := backend.NewDevice(driver)
	t.Cleanup(func() {
		_ = d.Close() // some tests lose the device
		if driver.Streams != 0 || driver.Buffers != 0 || driver.Recordings != 0 {
			t.Errorf("%d streams are left, and %+v", driver.Streams, driver.Counts)
		}
	})
	return driver, d
}

func TestOneCallersWaitStopsNoOther(t *testing.T) {
	driver, d := streaming(t)
	var waits atomic.Int32
	waiting, resume, done := make(chan bool), make(chan bool), make(chan error)
	driver.BeforeWait = func() error {
		if waits.Add(1) == 1 {
			waiting <- true
			<-resume
		}
		return nil
	}
	go func() { done <- d.Write(d.NewBuffer(1).Span(), []byte{1}) }()
	<-waiting
	other, got := d.NewBuffer(1), []byte{0}
	must(t, d.Write(other.Span(), []byte{7}), d.Read(got, other.Span()))
	other.Free()
	if used, _ := d.Usage(); got[0] != 7 || used != 1 {
		t.Errorf("got %d with %d bytes in use, want 7 with 1", got[0], used)
	}
	close(resume)
	must(t, <-done)
}

func TestAQueueFollowsTheDevicesOwnWorkAndFreeWaitsForIt(t *testing.T) {
	_, d := streaming(t)
	a, b, got := d.NewBuffer(1), d.NewBuffer(1), []byte{0}
	q := d.Borrow()
	defer q.Return()
	must(t, d.Write(a.Span(), []byte{7}), d.Copy(b.Span(), a.Span()), q.StartRead(got, b.Span()))
	b.Free()
	if got[0] != 7 {
		t.Errorf("got %d, want 7", got[0])
	}
}

func TestManyBorrowersShareAFewStreams(t *testing.T) {
	driver, d := streaming(t)
	span := d.NewBuffer(1).Span()
	for range 100 {
		must(t, d.Borrow().Write(span, []byte{1}))
	}
	if driver.Streams != 16 {
		t.Errorf("there are %d streams, want 16", driver.Streams)
	}
}

func TestALostDeviceStaysLost(t *testing.T) {
	driver, d := streaming(t)
	span := d.NewBuffer(1).Span()
	must(t, d.Write(span, []byte{1}), d.Err())
	driver.BeforeWait = func() error { return fmt.Errorf("%w: it is on fire", backend.ErrDeviceLost) }
	first := d.Read([]byte{0}, span)
	driver.BeforeWait = nil
	_, recordErr := d.Record(nil, backend.InOrder)
	for i, err := range []error{first, d.Err(), d.Write(span, []byte{1}), d.Launch(backend.Work{}), d.Sync(), recordErr} {
		if !errors.Is(err, backend.ErrDeviceLost) {
			t.Errorf("use %d: got %v, want a lost device", i, err)
		}
	}
}

func TestASeriesChangesOnlyThePiecesThatDiffer(t *testing.T) {
	driver, d := streaming(t)
	all, q, series := d.NewBuffer(5).Span(), d.Borrow(), d.NewSeries()
	defer series.Free()
	adding := func(at int, amount byte) backend.Work {
		return backend.Work{Task: simdevice.Task(func(_, out [][]byte) { out[0][0] += amount }), Writes: []backend.Span{all.Part(at, 1)}}
	}
	must(t, q.Write(all, make([]byte, 5)))
	work := []backend.Work{adding(0, 1), adding(1, 1), adding(2, 1), adding(3, 1)}
	for amount := range byte(4) {
		work[3] = adding(3+int(amount%2), 10*amount)
		must(t, q.LaunchAll(series, work))
	}
	for range 2 {
		must(t, q.LaunchAll(series, work[:2]))
	}
	got := make([]byte, 5)
	must(t, q.Read(got, all))
	if want := []byte{6, 6, 4, 20, 40}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if driver.Launches != 4+2 || driver.Replays != 3+1 || driver.Updates != 2 || driver.Recordings != 1 {
		t.Errorf("got %+v and %d updates", driver.Counts, driver.Updates)
	}
}
