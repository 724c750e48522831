package backend_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/simdevice"
)

func TestADeviceRefusesWhatItsDriverMustNotSee(t *testing.T) {
	driver := &simdevice.Driver{Size: 100}
	d := backend.NewDevice(driver)
	a, large, freed := d.NewBuffer(60), d.NewBuffer(60), d.NewBuffer(4)
	foreign := backend.NewDevice(&simdevice.Driver{Size: 100}).NewBuffer(4)
	freed.Free()
	if driver.Buffers != 0 {
		t.Errorf("%d buffers are allocated before any is used", driver.Buffers)
	}
	four := make([]byte, 4)
	for _, test := range []struct {
		err  error
		want string
	}{
		{d.Write(a.Span().Part(56, 4), four), "<nil>"},
		{d.Write(a.Span(), four), "4 bytes are to be copied to 60"},
		{d.Read(four, backend.Span{Buffer: a, Offset: 57, Size: 4}), "4 bytes at offset 57 are outside a buffer of 60"},
		{d.Copy(a.Span().Part(0, 4), a.Span().Part(3, 4)), "overlaps itself"},
		{d.Write(freed.Span(), four), "a buffer has been freed"},
		{d.Launch(backend.Work{Reads: []backend.Span{foreign.Span()}}), "not in a buffer of simulated"},
		{d.Write(large.Span().Part(0, 4), four), "out of device memory: 60 bytes are wanted on simulated, where 60 of a budget of 100 are in use"},
		{d.Close(), "<nil>"},
		{d.Write(a.Span().Part(0, 4), four), "the device is closed"},
	} {
		if !strings.Contains(fmt.Sprint(test.err), test.want) {
			t.Errorf("got %v, want %s", test.err, test.want)
		}
	}
	a.Free()
	if driver.Buffers != 0 || driver.Writes != 1 {
		t.Errorf("the driver saw %+v, want one write and no buffer left", driver.Counts)
	}
}

type listener struct {
	simdevice.Driver
	after [][]int
}

func (l *listener) Record(_ []backend.Work, after [][]int) (backend.Replayer, error) {
	l.after = after
	return nil, errors.ErrUnsupported
}

func TestRecordedWorkFollowsOnlyWhatItMust(t *testing.T) {
	driver := &listener{Driver: simdevice.Driver{Size: 100}}
	d := backend.NewDevice(driver)
	all := d.NewBuffer(16).Span()
	move := func(to, from int) backend.Work {
		return backend.Work{Reads: []backend.Span{all.Part(4*from, 4)}, Writes: []backend.Span{all.Part(4*to, 4)}}
	}
	work := []backend.Work{move(1, 0), move(2, 0), move(3, 1), move(0, 3), move(0, 0)}
	for order, want := range map[backend.Order][][]int{
		backend.InOrder:        {nil, {0}, {1}, {2}, {3}},
		backend.ByDependencies: {nil, nil, {0}, {2, 1}, {3}},
	} {
		if _, err := d.Record(work, order); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v, want the driver's error", err)
		}
		if diff := cmp.Diff(want, driver.after); diff != "" {
			t.Error(diff)
		}
	}
}
