package e2e

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

// A step that does not look for cancellation keeps this test from ending.
func TestCancellingEndsAStepThatWouldTakeHours(t *testing.T) {
	for name, build := range endlessSteps {
		t.Run(name, func(t *testing.T) {
			file, in := longModel(build)
			model, err := tenon.OpenBytes(file)
			check(t, err)
			defer model.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
			defer cancel()
			if _, err := model.Run(ctx, in); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the context's error", err)
			}
		})
	}
}

// cancelAfter calls work, cancels it once it has used so many seconds, and returns those that it used before and after that.
// The calling thread's CPU time is the clock, so work must keep to that thread.
func cancelAfter(tb testing.TB, seconds float64, work func(context.Context) error) (before, after float64) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ctx, cancel := context.WithCancel(tb.Context())
	clock, cancelled := threadClock(), make(chan float64)
	start := clock()
	go func() {
		for clock()-start < seconds && ctx.Err() == nil {
			time.Sleep(200 * time.Microsecond)
		}
		now := clock()
		cancel()
		cancelled <- now
	}()
	err := work(ctx)
	end := clock()
	cancel()
	at := min(<-cancelled, end)
	if err != nil && !errors.Is(err, context.Canceled) {
		tb.Fatal(err)
	}
	return at - start, end - at
}

// reportLatency cancels work at several points of its first second, and reports the longest wait.
func reportLatency(b *testing.B, longest float64, work func(context.Context) error) {
	const points = 6
	cancelAfter(b, longest/8, work) // it binds, and touches new memory
	length, _ := cancelAfter(b, longest, work)
	worst := 0.0
	for b.Loop() {
		for point := range points {
			_, after := cancelAfter(b, length*(float64(point)+0.1)/points, work)
			worst = max(worst, after)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(length*1e3, "ms-tried")
	b.ReportMetric(worst*1e3, "ms-to-stop")
}

// BenchmarkCancel gives the CPU time from cancelling a run on one thread to its return.
func BenchmarkCancel(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(longSteps)) {
		b.Run(name, func(b *testing.B) {
			file, in := longModel(longSteps[name])
			model, err := tenon.OpenBytes(file, tenon.Threads(1))
			check(b, err)
			defer model.Close()
			out := tenon.Values{}
			if y := model.Outputs()[0].Type; y.Sized() { // the system's time to supply fresh pages is not the kernel's
				room := tensor.New(y.DType, y.Dims()...)
				for i := range room.Bytes() {
					room.Bytes()[i] = 1
				}
				out["y"] = room
			}
			reportLatency(b, 0.15, func(ctx context.Context) error { return model.RunInto(ctx, in, out) })
		})
	}
	b.Run("binding 10000 nodes", func(b *testing.B) {
		model, err := tenon.OpenBytes(largeModel("chain", 10_000), tenon.Threads(1))
		check(b, err)
		defer model.Close()
		batch := 0
		reportLatency(b, 0.15, func(ctx context.Context) error {
			batch++
			_, err := model.Run(ctx, tenon.Values{"x": scattered(tensor.Float32, 1, batch, 8)})
			return err
		})
	})
	b.Run("opening 10000 nodes", func(b *testing.B) {
		file := largeModel("layers", 10_000)
		reportLatency(b, 1, func(ctx context.Context) error {
			model, err := tenon.OpenBytes(file, tenon.Threads(1), tenon.OpenContext(ctx))
			if err != nil {
				return err
			}
			return model.Close()
		})
	})
}
