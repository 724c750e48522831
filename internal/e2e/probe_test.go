package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// probe is an operator that tells a test of each stage of its life, and gives its first input.
type probe struct{ at func(stage string) }

var stages = []string{"import", "infer", "rule", "load", "load on a worker", "bind", "step", "step on a worker"}

func (probe) Signature() operator.Signature { return "x:T -> y:T" }

func (op probe) Infer(in []operator.Info) ([]operator.Info, error) {
	op.at("infer")
	return in[:1], nil
}

type probeKernel struct {
	backend.In1[probe, float32, float32]
}

// onAWorker is the body of a loop of two items. The caller waits in the first until a worker has the second.
func (op probe) onAWorker(stage string) func(item int) {
	taken := make(chan struct{})
	return func(item int) {
		if item == 1 {
			close(taken)
			op.at(stage)
			return
		}
		select {
		case <-taken:
		case <-time.After(20 * time.Millisecond): // there may be only one core
		}
	}
}

func (k probeKernel) Load(op probe, n *backend.Node) (backend.Binder[probe], error) {
	op.at("load")
	body := op.onAWorker("load on a worker")
	n.Parallel(2, func(lo, _ int) { body(lo) })
	return k, nil
}

func (k probeKernel) Bind(op probe, _ *backend.Node) (backend.Step, error) {
	op.at("bind")
	return func(f *backend.Frame) error {
		op.at("step")
		body := op.onAWorker("step on a worker")
		f.Parallel(2, 1, func(_ *backend.Frame, _, lo, _ int) { body(lo) })
		x, y := k.Args(f)
		copy(y, x)
		return nil
	}, nil
}

func probing(at func(stage string)) tenon.Option {
	return tenon.With(tenon.Extension{
		Importers: []onnx.Importer{{Domain: "test", Name: "Probe", Import: func(n *onnx.Node) {
			at("import")
			n.Emit(probe{at}, n.In...)
		}}},
		Kernels: backend.Forward(probeKernel{}),
		Rules:   []rewrite.Rule{rewrite.On("probe", rewrite.Fuse, func(*rewrite.Editor, *graph.Node, probe) { at("rule") })},
	})
}

// probeModel has weights enough to be mapped, packed by several threads and copied, all after its probe.
func probeModel(seed uint64) (file []byte, in tenon.Values) {
	b := onnxtest.New(21)
	x := b.Op("test.Probe", nil, b.Input("x", tensor.Float32, "n", 512))
	x = b.Op("MatMul", nil, b.Op("Sin", nil, x), b.Constant(testkit.Random(seed, 512, 512)))
	b.Output("y", b.Op("Mul", nil, b.Op("Add", nil, x, b.Input("z", tensor.Float32, "n", 1)), b.Constant(testkit.Random(seed, 2100, 1, 512))))
	return b.Bytes(), tenon.Values{"x": testkit.Random(1, 1, 512), "z": testkit.Random(2, 1, 1)}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestAPanicAnywhereIsAnErrorThatNamesTheNode(t *testing.T) {
	file, in := probeModel(1)
	for _, stage := range stages {
		armed := true
		model, err := tenon.OpenBytes(file, probing(func(now string) {
			if armed && now == stage {
				panic("sprung")
			}
		}))
		if err == nil {
			_, err = model.Run(t.Context(), in)
			armed = false
			_, next := model.Run(t.Context(), in)
			check(t, errors.Join(next, model.Close()))
		}
		if text := strings.ToLower(fmt.Sprint(err)); !strings.HasSuffix(text, `node "probe_1" (probe): panic: sprung`) {
			t.Errorf("a panic in %s gave %v", stage, err)
		}
	}
}

func TestCancellingAtAnyStageEndsItAndLeavesTheModelUsable(t *testing.T) {
	file, in := probeModel(1)
	plain, err := tenon.OpenBytes(file, probing(func(string) {}))
	check(t, err)
	want, err := plain.Run(t.Context(), in)
	check(t, errors.Join(err, plain.Close()))
	for _, stage := range stages {
		ctx, cancel := context.WithCancel(t.Context())
		model, err := tenon.OpenBytes(file, tenon.OpenContext(ctx), probing(func(now string) {
			if now == stage {
				cancel()
			}
		}))
		if opens := stage == "bind" || strings.HasPrefix(stage, "step"); opens != (err == nil) {
			t.Fatalf("cancelled in %s, opening gave %v", stage, err)
		}
		if err == nil {
			_, err = model.Run(ctx, in)
			got, next := model.Run(t.Context(), in)
			check(t, errors.Join(next, model.Close()))
			if diff := testkit.Diff(got["y"], want["y"], 0); diff != "" {
				t.Errorf("after cancelling in %s: %s", stage, diff)
			}
		}
		cancel()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("cancelling in %s gave %v", stage, err)
		}
	}
}

func TestAFileThatChangesWhileItIsOpenedIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the file is read whole, before any node is met")
	}
	file, _ := probeModel(1)
	other, _ := probeModel(2)
	name := filepath.Join(t.TempDir(), "m.onnx")
	for change, apply := range map[string]func() error{
		"truncated":   func() error { return os.Truncate(name, 100) },
		"overwritten": func() error { return os.WriteFile(name, other, 0o600) },
		"renamed over": func() error {
			return errors.Join(os.WriteFile(name+".new", other, 0o600), os.Rename(name+".new", name))
		},
	} {
		for _, stage := range []string{"import", "rule", "load"} {
			check(t, errors.Join(os.WriteFile(name, file, 0o600), os.Chtimes(name, time.Time{}, time.Unix(1, 0))))
			var applied error
			model, err := tenon.Open(name, probing(func(now string) {
				if now == stage {
					applied = apply()
				}
			}))
			check(t, applied)
			if change == "renamed over" {
				check(t, err)
				check(t, model.Close())
			} else if !strings.Contains(fmt.Sprint(err), "m.onnx changed while it was being read") {
				t.Errorf("%s in %s, it gave %v", change, stage, err)
			}
		}
	}
}

func TestOtherWeightsAreNeverCompiledInPlaceOfTheFirst(t *testing.T) {
	name := filepath.Join(t.TempDir(), "m.onnx")
	write := func(seed uint64) tenon.Values {
		file, in := probeModel(seed)
		check(t, errors.Join(os.WriteFile(name, file, 0o600), os.Chtimes(name, time.Time{}, time.Unix(1, 0))))
		return in
	}
	in := write(1)
	in["x"] = testkit.Random(1, 2, 512) // n is both 2 and 1
	var outputs [2]tenon.Values
	var models [2]*tenon.Model
	for i := range models {
		var err error
		models[i], err = tenon.Open(name, probing(func(string) {}))
		check(t, err)
		defer models[i].Close()
	}
	for i, model := range models {
		var err error
		outputs[i], err = model.Run(t.Context(), in)
		check(t, err)
		write(2)
	}
	if diff := testkit.Diff(outputs[1]["y"], outputs[0]["y"], 0); diff != "" {
		t.Error(diff)
	}
}

func TestARunNeedNotWaitForTheSecondCompilation(t *testing.T) {
	file, in := probeModel(1)
	name := filepath.Join(t.TempDir(), "m.onnx")
	check(t, os.WriteFile(name, file, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	imports, resume := 0, make(chan struct{})
	model, err := tenon.Open(name, probing(func(stage string) {
		if stage != "import" {
			return
		}
		imports++
		if imports == 2 {
			cancel()
			<-resume
		}
	}))
	check(t, err)
	defer model.Close()
	in["x"] = testkit.Random(1, 2, 512)
	if _, err := model.Run(ctx, in); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	close(resume)
	if _, err := model.Run(t.Context(), in); err != nil || imports != 2 {
		t.Errorf("the next run gave %v, after %d imports", err, imports)
	}
}
