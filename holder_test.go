package tenon_test

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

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
