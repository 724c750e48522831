package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func TestWeightsCountAsWideAsTheirKernelTakesThem(t *testing.T) {
	build := func(b *graph.Builder) {
		weights, _ := tensor.Cast(testkit.Random(1, 80, 80), tensor.Float16)
		b.Output(b.Apply(operator.MatMul{}, b.Cast(rows(b, 80), tensor.Float16), b.Constant(weights)))
	}
	r := newRig(t, 20000)
	r.NoRewrites = true
	if text := r.compile(build).Explain(); !strings.Contains(text, "sim would need 25600 bytes") {
		t.Error(text)
	}
}

func TestALateStepFitsBesideTheArena(t *testing.T) {
	build := func(b *graph.Builder) {
		x := b.Apply(operator.Reshape{}, layer(b, "a", rows(b, 80), 80), b.Input("", operator.Tensor(tensor.Int64, tensor.Fixed(2))))
		b.Output(b.Apply(operator.MatMul{}, x, b.Constant(testkit.Random(2, 80, 80))))
	}
	for memory := int64(90000); memory < 140000; memory += 5000 {
		r := newRig(t, memory)
		r.NoRewrites = true
		r.agree(r.compile(build), build, testkit.Random(1, 64, 80), tensor.Vector[int64](-1, 80))
	}
}

func TestACancelledRunDoesNotWaitForItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, resume := newRig(t, 50000), make(chan struct{})
		var events atomic.Int32
		r.Threads, r.Place = 1, map[string]string{"": "sim"}
		r.Observe = func(backend.Event) {
			if events.Add(1) == 1 {
				<-resume
			}
		}
		plan, results := r.compile(twoLayers), make(chan error)
		ctx, cancel := context.WithCancel(t.Context())
		// The first holds the memory, the second waits to have it alone, and the third waits behind that.
		for _, ctx := range []context.Context{t.Context(), ctx, ctx} {
			go func() { results <- plan.Run(ctx, values{"0": testkit.Random(1, 30, 80)}, values{}) }()
			synctest.Wait()
		}
		cancel()
		for range 2 {
			if err := <-results; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want the context's error", err)
			}
		}
		close(resume)
		if err := <-results; err != nil {
			t.Error(err)
		}
	})
}

func TestAnOutputThatFindsNoRoomIsLeftEmpty(t *testing.T) {
	for _, place := range []string{"sim", "cpu"} {
		r := newRig(t, map[string]int64{"sim": 10000, "cpu": 2000}[place])
		r.Place = map[string]string{"": place}
		plan := r.compile(func(b *graph.Builder) { b.Output(b.Apply(operator.Relu{}, rows(b, 1))) })
		y := r.device.NewTensor()
		if err := plan.Run(t.Context(), values{"0": testkit.Random(1, 1000, 1)}, values{"0": y}); !errors.Is(err, backend.ErrDeviceMemory) || y.DType() != tensor.Undefined {
			t.Errorf("on %s: got %v and %v, want no memory and an empty tensor", place, err, y)
		}
	}
}

func TestAFaultOnADeviceComesBeforeTheErrorsThatItCauses(t *testing.T) {
	r := newRig(t, 1<<20)
	r.Place = map[string]string{"pick": "sim"}
	plan := r.compile(func(b *graph.Builder) {
		picked := named(b, "pick", operator.Gather{}, b.Constant(tensor.Vector[float32](1, 1)), b.Input("", operator.Tensor(tensor.Int64, tensor.Fixed(1))))
		b.Name = "spread"
		b.Output(b.Apply(operator.Reshape{}, picked, b.Apply(operator.Add{}, b.Cast(b.Apply(operator.IsNaN{}, picked), tensor.Int64), b.IntVector(1))))
	})
	err := plan.Run(t.Context(), values{"0": tensor.Vector[int64](7)}, values{})
	if want := `node "pick" (Gather): index 7 is out of range`; fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
