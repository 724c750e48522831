package tenon_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

const mebibyte = 1 << 20

// growing has models whose run takes 4n bytes and gives 1. The bytes are planned, or found during the run.
var growing = map[string]func(b *onnxtest.Builder, x string) string{
	"planned": func(b *onnxtest.Builder, x string) string { return b.Op("Cos", nil, x) },
	"late": func(b *onnxtest.Builder, x string) string {
		return b.Op("Expand", nil, b.Constant(tensor.Scalar[float32](1)), b.Op("Max", nil, b.Op("Shape", nil, x), b.Op("ArgMax", nil, x)))
	},
	"in a body": func(b *onnxtest.Builder, x string) string {
		return repeating(b, b.Constant(tensor.Scalar[int64](2)), "", false, func(body *onnxtest.Builder, _ string) string {
			return body.Op("ReduceMax", nil, body.Op("Cos", nil, x))
		})
	},
}

// openGrowing keeps to one thread, since workers would outlive a bubble of synctest.
func openGrowing(t *testing.T, kind string, options ...tenon.Option) *tenon.Model {
	t.Helper()
	b := onnxtest.New(21)
	b.Output("y", b.Op("ReduceMax", onnxtest.Attrs{"keepdims": 0}, growing[kind](b, b.Input("x", tensor.Float32, "n"))))
	return openModel(t, b.Bytes(), append(options, tenon.Threads(1))...)
}

func needing(bytes int) tenon.Values { return tenon.Values{"x": tensor.New(tensor.Float32, bytes/4)} }

func expectAbout(t *testing.T, what string, got, want int64) {
	t.Helper()
	if got < want || got > want+want/16+4096 {
		t.Errorf("%s: got %d bytes, want about %d", what, got, want)
	}
}

func TestIdleMemoryGoesBack(t *testing.T) {
	for kind := range growing {
		for _, meanwhile := range []int{0, mebibyte / 2, 2 * mebibyte} {
			synctest.Test(t, func(t *testing.T) {
				model := openGrowing(t, kind)
				defer model.Close()
				runModel(t, model, needing(2*mebibyte))
				expectAbout(t, kind, model.Usage().Arenas, 2*mebibyte)
				for range 4 {
					time.Sleep(7 * time.Second)
					if meanwhile > 0 {
						runModel(t, model, needing(meanwhile))
					}
				}
				expectAbout(t, kind+", after 28 s", model.Usage().Arenas, int64(meanwhile))
			})
		}
	}
}

func TestADevicesIdleMemoryGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, gpu := accumulator(t)
		model := openModel(t, layerModel(), tenon.With(gpu), tenon.Place(gpu.Name()), tenon.Threads(1))
		defer model.Close()
		for range 2 {
			expectValue(t, runModel(t, model, rowsOf(64, 64))["y"], tensor.New(tensor.Float32, 64, 512))
			if used, _ := gpu.Device.Usage(); used < mebibyte+mebibyte/4 {
				t.Errorf("the device holds %d bytes after a run, want the weights and an arena", used)
			}
			time.Sleep(29 * time.Second)
			used, _ := gpu.Device.Usage()
			expectAbout(t, "the idle device", used, mebibyte)
		}
	})
}

// gate holds each run at the end of its ReduceMax, until open is closed.
func gate(open chan struct{}) tenon.Option {
	return tenon.Observe(func(e tenon.Event) {
		if e.Operator == "ReduceMax" && e.Depth == 0 {
			<-open
		}
	})
}

func TestMemoryGoesBackFromAModelThatIsNeverIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := openGrowing(t, "planned", tenon.Observe(func(tenon.Event) { time.Sleep(700 * time.Millisecond) }))
		defer model.Close()
		runModel(t, model, needing(2*mebibyte))
		for start := time.Now(); time.Since(start) < 27*time.Second; {
			runModel(t, model, needing(4))
		}
		expectAbout(t, "the arena", model.Usage().Arenas, 0)
	})
}

func TestARunWaitsForRoom(t *testing.T) {
	for kind := range growing {
		synctest.Test(t, func(t *testing.T) {
			budget, open := tenon.NewBudget(3*mebibyte), make(chan struct{})
			first, second := openGrowing(t, kind, tenon.Within(budget), gate(open)), openGrowing(t, kind, tenon.Within(budget))
			go func() {
				if _, err := first.Run(t.Context(), needing(2*mebibyte)); err != nil {
					t.Error(err)
				}
			}()
			synctest.Wait()
			runModel(t, second, needing(mebibyte/2))

			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := second.Run(ctx, needing(2*mebibyte)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: with no room got %v, want the context's error", kind, err)
			}
			_, err := second.Run(t.Context(), needing(4*mebibyte))
			expectOverBudget(t, err)

			time.AfterFunc(time.Second, func() { close(open) })
			start := time.Now()
			expectValue(t, runModel(t, second, needing(2*mebibyte))["y"], tensor.Scalar[float32](1))
			runModel(t, first, needing(2*mebibyte)) // takes the idle arena of the second
			if waited := time.Since(start); waited != time.Second {
				t.Errorf("%s: the runs waited %v, want the second until there was room", kind, waited)
			}
			expectAbout(t, kind, budget.Usage().Arenas, 2*mebibyte)
			if err := errors.Join(first.Close(), second.Close()); err != nil || budget.Usage() != (tenon.Usage{}) {
				t.Errorf("%s: closing gives %v and leaves %+v", kind, err, budget.Usage())
			}
		})
	}
}

func expectOverBudget(t *testing.T, err error) {
	t.Helper()
	if past, ok := errors.AsType[*tenon.LimitError](err); !ok || past.Limit != "Budget" || past.Got <= past.Max {
		t.Errorf("got %v, want an error that names the budget", err)
	}
}

func TestManyRunsStayWithinABudget(t *testing.T) {
	const limit = 100_000
	budget := tenon.NewBudget(limit)
	watch := tenon.Observe(func(tenon.Event) {
		if held := budget.Usage(); held.Weights+held.Arenas > limit {
			t.Errorf("the models hold %+v, want at most %d bytes", held, limit)
		}
		runtime.Gosched()
	})
	var callers sync.WaitGroup
	var models []*tenon.Model
	for kind := range growing {
		models = append(models, openGrowing(t, kind, tenon.Within(budget), watch))
	}
	for caller := range 12 {
		callers.Go(func() {
			for i := range 100 {
				ctx, cancel := context.WithCancel(t.Context())
				if i%5 == 0 {
					go cancel()
				}
				out, err := models[(caller+i)%len(models)].Run(ctx, needing(4+(caller*31+i*17)%90*1000))
				cancel()
				if err == nil {
					expectValue(t, out["y"], tensor.Scalar[float32](1))
				} else if i%5 != 0 || !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	var arenas int64
	for _, model := range models {
		arenas += model.Usage().Arenas
	}
	if all := budget.Usage().Arenas; arenas != all {
		t.Errorf("the models have %d bytes of arenas, and their budget %d", arenas, all)
	}
	for _, model := range models {
		model.Close()
	}
	if left := budget.Usage(); left != (tenon.Usage{}) {
		t.Errorf("closing leaves %+v", left)
	}
}

// layerModel has a mebibyte of weights, and two inputs whose rows have one name.
func layerModel() []byte {
	b := onnxtest.New(21)
	sum := b.Op("Add", nil, b.Input("a", tensor.Float32, "n", 512), b.Input("b", tensor.Float32, "n", 512))
	b.Output("y", b.Op("MatMul", nil, sum, b.Constant(testkit.Random(1, 512, 512))))
	return b.Bytes()
}

func rowsOf(a, b int) tenon.Values {
	return tenon.Values{"a": tensor.New(tensor.Float32, a, 512), "b": tensor.New(tensor.Float32, b, 512)}
}

func TestABudgetCountsWeights(t *testing.T) {
	budget := tenon.NewBudget(3 * mebibyte / 2)
	model := openModel(t, layerModel(), tenon.Within(budget))
	expectAbout(t, "the weights", budget.Usage().Weights, mebibyte)
	_, err := tenon.OpenBytes(layerModel(), tenon.Within(budget))
	expectOverBudget(t, err)
	model.Close()
	openModel(t, layerModel(), tenon.Within(budget)).Close()
}

func TestABudgetCountsStates(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("next", b.Op("Cos", nil, b.Input("total", tensor.Float32, mebibyte/4)))
	budget := tenon.NewBudget(5 * mebibyte / 2)
	model := openModel(t, b.Bytes(), tenon.Within(budget), tenon.Feedback(map[string]string{"next": "total"}))
	defer model.Close()
	states := []*tenon.State{model.NewState(), model.NewState(), model.NewState()}
	for _, state := range states[:2] {
		if _, err := state.Run(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
	}
	expectAbout(t, "two states", model.Usage().States, 2*mebibyte)
	_, err := states[2].Run(t.Context(), nil)
	expectOverBudget(t, err)
	states[0].Close()
	if _, err := states[2].Run(t.Context(), nil); err != nil {
		t.Error(err)
	}
	runtime.KeepAlive(states)
}

func TestADroppedModelGoesWhateverTimersItHas(t *testing.T) {
	budget := tenon.NewBudget(0)
	model := openModel(t, layerModel(), tenon.Within(budget))
	runModel(t, model, rowsOf(512, 512))
	if _, err := model.Run(t.Context(), rowsOf(2, 3)); err == nil {
		t.Fatal("2 rows were added to 3")
	}
	dropped := weak.Make(model)
	// The timers fire later than this gives up.
	for tries := 0; dropped.Value() != nil || budget.Usage() != (tenon.Usage{}); tries++ {
		if tries == 100 {
			t.Fatalf("the budget still has %+v", budget.Usage())
		}
		collectAtRest()
		time.Sleep(time.Millisecond)
	}
}

func TestASecondPlanStaysOnlyIfItServesARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const own = 4 * 512 // a constant so small that each plan has its own
		b := onnxtest.New(21)
		sum := b.Op("Add", nil, b.Input("a", tensor.Float32, "n", 512), b.Input("b", tensor.Float32, "n", 512))
		b.Output("y", b.Op("Mul", nil, sum, b.Constant(testkit.Random(1, own/4))))
		model := openModel(t, b.Bytes(), tenon.Threads(1))
		defer model.Close()
		first := model.Usage().Weights
		_, err := model.Run(t.Context(), rowsOf(2, 3))
		if !errors.As(err, new(*tenon.InputError)) {
			t.Errorf("got %v, want an error of an input", err)
		}
		time.Sleep(29 * time.Second)
		if added := model.Usage().Weights - first; added != 0 {
			t.Errorf("a refusal left %d bytes", added)
		}

		_, _ = model.Run(t.Context(), rowsOf(2, 3))
		runModel(t, model, rowsOf(1, 3))
		time.Sleep(time.Minute)
		expectAbout(t, "after a run", model.Usage().Weights-first, own)
	})
}
