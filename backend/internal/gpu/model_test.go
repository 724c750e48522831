package gpu_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

var seeds = flag.Int("seeds", 20, "the random models drawn of each kind")

func stored(t *testing.T, suite string) []cases.Case {
	found, err := cases.Find(filepath.Join(cases.Cache(), suite))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("%s is not in the cache; see docs/conformance.md", suite)
	}
	must(t, err)
	return found
}

func TestStoredCasesPassAsOnTheCPU(t *testing.T) {
	withEach(t, []string{"own"}, func(t *testing.T, e tenon.Extension) {
		for _, c := range slices.Concat(stored(t, "onnx"), stored(t, "faults")) {
			if err := c.Check(t.Context(), tenon.Seed(1), tenon.With(e)); err != nil && c.Check(t.Context(), tenon.Seed(1)) == nil {
				t.Errorf("%s: %v", c.Name(), err)
			}
		}
	})
}

func TestWholeModels(t *testing.T) {
	if os.Getenv("TENON_ZOO") != "1" {
		t.Skip("they take minutes; set TENON_ZOO=1")
	}
	// These must have no floating-point step on the CPU.
	whole := []string{"resnet50", "mobilenet_v2", "vit_small", "minilm", "minilm_fp16", "smollm_decode", "squeezenet_fp16"}
	withEach(t, []string{"own", "gpu"}, func(t *testing.T, e tenon.Extension) {
		for _, c := range slices.Concat(stored(t, "real"), stored(t, "zoo")) {
			t.Run(c.Name(), func(t *testing.T) {
				options := []tenon.Option{tenon.With(e)}
				if slices.Contains(whole, c.Name()) {
					options = append(options, tenon.Place(e.Name()))
				}
				must(t, c.Check(t.Context(), options...))
			})
		}
	})
}

// Whole graphs reach what single operators do not: views at odd offsets, shared memory, and new dims.
func TestRandomModelsAgreeWithTheCPU(t *testing.T) {
	withEach(t, []string{"own", "gpu"}, func(t *testing.T, e tenon.Extension) {
		for _, network := range randgraph.Networks {
			for seed := 0; seed < *seeds && !network.Rounds; seed++ {
				t.Run(fmt.Sprint(network.Name, "/", seed), func(t *testing.T) { compareModel(t, e, network, seed) })
			}
		}
	})
}

func compareModel(t *testing.T, e tenon.Extension, network randgraph.Network, seed int) {
	g := network.Draw(seed)
	cpu, err := tenon.OpenBytes(g.Bytes())
	must(t, err)
	defer cpu.Close()
	device, err := tenon.OpenBytes(g.Bytes(), tenon.With(e))
	must(t, err)
	defer device.Close()
	for _, growth := range []int{1, 0} {
		in := network.DrawGrown(seed, growth).Feeds
		want, err := cpu.Run(t.Context(), in)
		must(t, err)
		got, err := device.Run(t.Context(), in)
		must(t, err)
		for _, name := range g.Outputs {
			if err := valuediff.Compare(got[name], want[name], valuediff.Elementwise); err != nil {
				t.Fatalf("%s, on %v: %v\n%s", name, in, err, device.Explain())
			}
		}
	}
}

func TestDecodingAgreesWithTheCPU(t *testing.T) {
	b := onnxtest.New(23)
	x := b.Input("x", tensor.Float32, "batch", "new", 32)
	pastKey, pastValue := b.Input("k", tensor.Float32, "batch", 2, "past", 16), b.Input("v", tensor.Float32, "batch", 2, "past", 16)
	results := b.OpN(3, "Attention", onnxtest.Attrs{"q_num_heads": 2, "kv_num_heads": 2, "is_causal": 1}, x, x, b.Op("Neg", nil, x), "", pastKey, pastValue)
	for i, name := range []string{"y", "next_k", "next_v"} {
		b.Output(name, results[i])
	}
	withEach(t, []string{"own"}, func(t *testing.T, e tenon.Extension) {
		var outputs [2][]tensor.Value
		for i, options := range [][]tenon.Option{{tenon.With(e), tenon.Place(e.Name())}, nil} {
			model, err := tenon.OpenBytes(b.Bytes(), append(options, tenon.Feedback(map[string]string{"next_k": "k", "next_v": "v"}))...)
			must(t, err)
			defer model.Close()
			state := model.NewState()
			for step, length := range []int{40, 1, 1, 1, 1, 90, 1, 1, 20, 1} {
				out, err := state.Run(t.Context(), tenon.Values{"x": testkit.Random(uint64(step), 2, length, 32)})
				must(t, err)
				outputs[i] = append(outputs[i], out["y"])
			}
		}
		for step, got := range outputs[0] {
			if diff := testkit.Diff(got, outputs[1][step], 1e-5); diff != "" {
				t.Errorf("step %d: %s", step, diff)
			}
		}
	})
}
