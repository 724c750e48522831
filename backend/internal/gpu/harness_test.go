package gpu_test

import (
	"errors"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/backend/cuda"
	"github.com/tenon/tenon/backend/opencl"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

var chosen = flag.String("backend", "", "opencl or cuda: run every test on that backend's device, with its own kernels alone")

// thorough says that the device must be there, and that there is time to compile every program.
func thorough() bool { return *chosen != "" || os.Getenv("TENON_NEED_OPENCL") != "" }

// example is an operator and its inputs, on which the device must agree with the CPU.
type example struct {
	name     string
	op       operator.Operator
	in       inputs
	outputs  []int // nil for all
	gradient bool  // that of every input is checked too
	mixed    bool  // the dtypes are as given; otherwise float32 is also tried as float16
	err      string
	declined bool // the CPU must run it
}

type inputs []*tensor.Tensor

func random(dims ...int) *tensor.Tensor {
	seed := uint64(len(dims))
	for _, d := range dims {
		seed = seed*31 + uint64(d)
	}
	return testkit.Random(seed, dims...)
}

// other is random with different values.
func other(dims ...int) *tensor.Tensor { return testkit.Random(7, dims...) }

func mapped(t *tensor.Tensor, f func(i int, v float32) float32) *tensor.Tensor {
	values, _ := tensor.Data[float32](t)
	for i, v := range values {
		values[i] = f(i, v)
	}
	return t
}

func as(dtype tensor.DType, t *tensor.Tensor) *tensor.Tensor {
	cast, err := tensor.Cast(t, dtype)
	if err != nil {
		panic(err)
	}
	return cast
}

func ints(values ...int64) *tensor.Tensor { return tensor.Vector(values...) }

// open opens the device with the kernels of a GPU, or its own.
func open(t testing.TB, kernels string) tenon.Extension {
	if *chosen == cuda.Name {
		b, err := cuda.Open(cuda.Options{})
		must(t, err)
		t.Cleanup(func() { must(t, b.Close()) })
		return b.Extension()
	}
	t.Setenv("TENON_GPU_KERNELS", kernels)
	t.Setenv("POCL_EXTRA_BUILD_FLAGS", "-Werror")                         // PoCL would print warnings on every user's terminal
	b, err := opencl.Open(opencl.Options{Cache: opencl.Cache{Off: true}}) // for the cache, PoCL compiles everything twice
	if errors.Is(err, opencl.ErrUnavailable) && !thorough() {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b.Extension()
}

// onDevice returns a configuration that prefers an extension's kernels.
func onDevice(t testing.TB, e tenon.Extension) scheduler.Config {
	config := testkit.Config(t, false)
	must(t, config.Registrar.Register(e.Name(), e.Kernels...))
	config.Backends = append([]string{e.Name()}, config.Backends...)
	config.Devices = map[string]*backend.Device{e.Name(): e.Device}
	return config
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withEach runs a test with each set of kernels.
func withEach(t *testing.T, kernelSets []string, test func(*testing.T, tenon.Extension)) {
	if !thorough() {
		t.Skip("compiling every program takes a minute; set TENON_NEED_OPENCL=1")
	}
	if *chosen != "" {
		kernelSets = []string{"own"}
	}
	for _, kernels := range kernelSets {
		t.Run(kernels, func(t *testing.T) { test(t, open(t, kernels)) })
	}
}

func TestSharedCases(t *testing.T) {
	withEach(t, []string{"own", "gpu"}, func(t *testing.T, e tenon.Extension) { backendtest.Run(t, e, backendtest.Options{}) })
}

func check(t *testing.T, examples []example, kernelSets ...string) {
	withEach(t, kernelSets, func(t *testing.T, e tenon.Extension) { checkOn(t, onDevice(t, e), examples) })
}

func checkOn(t *testing.T, device scheduler.Config, examples []example) {
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			e.compare(t, device, tensor.Float32, false)
			if e.gradient {
				e.compare(t, device, tensor.Float32, true)
			}
			if !e.mixed && e.in[0].DType() == tensor.Float32 {
				e.compare(t, device, tensor.Float16, false)
			}
			if e.gradient && !e.mixed {
				e.compare(t, device, tensor.Float16, true)
			}
		})
	}
}

func ranOn(backendName, operatorName, explanation string) bool {
	return regexp.MustCompile(`(?m)^\d+ +` + operatorName + ` +` + backendName + ` `).MatchString(explanation)
}

func (e example) compare(t *testing.T, device scheduler.Config, dtype tensor.DType, backward bool) {
	name := operator.Name(e.op)
	if backward {
		name += "Backward"
	}
	got, explanation, err := e.run(t, device, dtype, backward)
	if e.err != "" {
		if err == nil || !strings.Contains(err.Error(), e.err) {
			t.Errorf("got error %v, want one with %q", err, e.err)
		}
		return
	}
	must(t, err)
	if ranOn(device.Backends[0], name, explanation) == e.declined {
		t.Errorf("%s of %v is in the wrong place:\n%s", name, dtype, explanation)
	}
	want, _, err := e.run(t, testkit.Config(t, false), dtype, backward)
	must(t, err)
	for i := range want {
		tolerance := 1e-4
		if want[i].(*tensor.Tensor).DType() == tensor.Float16 {
			tolerance = 1.1e-3 // one step
		}
		if diff := testkit.Diff(got[i], want[i], tolerance); diff != "" {
			t.Errorf("output %d of %s in %v: %s", i, name, dtype, diff)
		}
	}
}

func (e example) run(t *testing.T, config scheduler.Config, dtype tensor.DType, backward bool) (results []tensor.Value, explanation string, err error) {
	params, _, err := e.op.Signature().Parse()
	must(t, err)
	var fed []tensor.Value
	plan, err := testkit.Compile(config, func(b *graph.Builder) {
		feed := func(v *tensor.Tensor) *graph.Value {
			if v.DType() == tensor.Float32 {
				v = as(dtype, v)
			}
			fed = append(fed, v)
			return b.Input("", testkit.TypeOf(v))
		}
		in := make([]*graph.Value, len(e.in))
		for i, v := range e.in {
			if v != nil && params.At(i).Shaping {
				in[i] = b.Constant(v)
			} else if v != nil {
				in[i] = feed(v)
			}
		}
		n := b.Add(e.op, in...)
		results := n.Out
		if backward {
			results = b.Backward(n, []*graph.Value{feed(other(n.Out[0].Dims()...))}, func(int) bool { return true })
		} else if e.outputs != nil {
			results = nil
			for _, i := range e.outputs {
				results = append(results, n.Out[i])
			}
		}
		for _, v := range results {
			if v != nil && v.Present() {
				b.Output(v)
			}
		}
	})
	must(t, err)
	defer plan.Close()
	results, err = testkit.RunPlan(t, plan, fed...)
	return results, plan.Explain(), err
}
