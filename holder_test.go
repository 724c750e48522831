package tenon_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// versionModel adds its version to x.
func versionModel(t *testing.T, version int64) *tenon.Model {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Add", nil, b.Input("x", tensor.Int64), b.Constant(tensor.Scalar(version))))
	return openModel(t, b.Bytes())
}

var zeroInput = tenon.Values{"x": tensor.Scalar[int64](0)}

func TestReplacingAModelUnderLoadLosesNoRequest(t *testing.T) {
	holder := tenon.NewHolder(versionModel(t, 0))
	var swapped, runs atomic.Int64
	var stop atomic.Bool
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for out := (tenon.Values{}); !stop.Load(); runs.Add(1) {
				least := swapped.Load()
				if err := holder.RunInto(t.Context(), zeroInput, out); err != nil {
					t.Error(err)
					stop.Store(true)
				} else if got := int64(out["y"].(*tensor.Tensor).Ints()[0]); got < least {
					t.Errorf("version %d answered after version %d was swapped in", got, least)
				}
				runtime.Gosched()
			}
		})
	}
	for version := int64(1); version <= 200; version++ {
		if err := holder.Swap(versionModel(t, version)); err != nil {
			t.Error(err)
		}
		swapped.Store(version)
		for before := runs.Load(); runs.Load() < before+8 && !stop.Load(); {
			runtime.Gosched()
		}
	}
	stop.Store(true)
	callers.Wait()
}

func TestASlowRunOnTheOldModelHoldsUpOnlyTheSwap(t *testing.T) {
	old, next := versionModel(t, 1), versionModel(t, 2)
	holder, swapped := tenon.NewHolder(old), make(chan error, 1)
	err := holder.Use(func(m *tenon.Model) error {
		go func() { swapped <- holder.Swap(next) }()
		for version := 1; version != 2; runtime.Gosched() {
			out, err := holder.Run(t.Context(), zeroInput)
			if err != nil {
				return err
			}
			version = out["y"].(*tensor.Tensor).Ints()[0]
		}
		expectValue(t, runModel(t, m, zeroInput)["y"], tensor.Scalar[int64](1))
		return nil
	})
	if err := errors.Join(err, <-swapped, holder.Swap(next)); err != nil {
		t.Fatal(err)
	}
	if _, err := old.Run(t.Context(), zeroInput); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("the old model gave %v, want it closed", err)
	}
	in, out := zeroInput, runModel(t, next, zeroInput)
	if count := testing.AllocsPerRun(10, func() { err = holder.RunInto(t.Context(), in, out) }); count != 0 || err != nil {
		t.Errorf("RunInto allocated %v times, and gave %v", count, err)
	}
}

func TestAClosedHolderRefusesRunsAndModels(t *testing.T) {
	holder, late := tenon.NewHolder(versionModel(t, 1)), versionModel(t, 2)
	if err := holder.Close(); err != nil {
		t.Fatal(err)
	}
	swapErr := holder.Swap(late)
	_, holderErr := holder.Run(t.Context(), zeroInput)
	_, modelErr := late.Run(t.Context(), zeroInput)
	for _, err := range []error{swapErr, holderErr, modelErr} {
		if !errors.Is(err, tenon.ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}
}

func TestAClosedModelDoesNotReplaceAnOpenOne(t *testing.T) {
	holder, closed := tenon.NewHolder(versionModel(t, 1)), versionModel(t, 2)
	defer holder.Close()
	if err := closed.Close(); err != nil || holder.Swap(closed) == nil {
		t.Errorf("the holder took a closed model (%v)", err)
	}
	if _, err := holder.Run(t.Context(), tenon.Values{"x": tensor.Scalar[int64](0)}); err != nil {
		t.Error(err)
	}
}

// summingModel adds its version to a total on each run.
func summingModel(t *testing.T, version int64) *tenon.Model {
	b := onnxtest.New(21)
	sum := b.Op("Add", nil, b.Input("total", tensor.Int64), b.Constant(tensor.Scalar(version)))
	b.Output("next", sum)
	b.Output("y", b.Op("Add", nil, sum, b.Input("x", tensor.Int64)))
	return openModel(t, b.Bytes(), tenon.Feedback(map[string]string{"next": "total"}))
}

func isClosed(t *testing.T, m *tenon.Model) bool {
	_, err := m.Run(t.Context(), zeroInput)
	return errors.Is(err, tenon.ErrClosed)
}

func TestStatesFinishOnTheOldModel(t *testing.T) {
	old, next := summingModel(t, 1), summingModel(t, 10)
	holder := tenon.NewHolder(old)
	begin := func() (s *tenon.State) {
		_ = holder.Use(func(m *tenon.Model) error { s = m.NewState(); return nil })
		return s
	}
	step := func(s *tenon.State, want int64) {
		t.Helper()
		out, err := s.Run(t.Context(), zeroInput)
		if err != nil {
			t.Fatal(err)
		}
		expectValue(t, out["y"], tensor.Scalar(want))
	}
	a, b := begin(), begin()
	step(a, 1)
	if err := holder.Swap(next); err != nil {
		t.Fatal(err)
	}
	c := begin()
	step(a, 2)
	step(c, 10)
	if err := errors.Join(a.Close(), a.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := a.Run(t.Context(), zeroInput); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("a closed state gave %v", err)
	}
	step(b, 1)
	if err := b.Close(); err != nil || !isClosed(t, old) {
		t.Errorf("the old model outlives its last state (%v)", err)
	}

	// A model that is swapped back in is the holder's again, and one that is out is closed with the holder.
	if err := errors.Join(holder.Swap(summingModel(t, 100)), holder.Swap(next), c.Close()); err != nil || isClosed(t, next) {
		t.Errorf("the current model was closed with its last state (%v)", err)
	}
	d := begin()
	if err := errors.Join(holder.Swap(summingModel(t, 1000)), holder.Close()); err != nil || !isClosed(t, next) {
		t.Errorf("a replaced model outlives the holder (%v)", err)
	}
	runtime.KeepAlive(d)
}

func TestAForgottenStateDoesNotKeepTheOldModel(t *testing.T) {
	old := summingModel(t, 1)
	holder, state := tenon.NewHolder(old), old.NewState()
	defer holder.Close()
	if err := holder.Swap(summingModel(t, 2)); err != nil {
		t.Fatal(err)
	}
	runtime.KeepAlive(state)
	for tries := 0; !isClosed(t, old); tries++ {
		if tries == 10_000 {
			t.Fatal("the old model is still open")
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}
