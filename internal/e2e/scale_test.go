package e2e

import (
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// chained returns a shape that repeats a block of so many nodes, each on the result of the last.
func chained(size int, block func(b *onnxtest.Builder, x string, i int) string) func(*onnxtest.Builder, string, int) string {
	return func(b *onnxtest.Builder, x string, nodes int) string {
		for i := range nodes / size {
			x = block(b, x, i)
		}
		return x
	}
}

// fanned returns a shape whose blocks all read the input, and are all read by one node.
func fanned(size int, join string, block func(b *onnxtest.Builder, x string, i int) string) func(*onnxtest.Builder, string, int) string {
	return func(b *onnxtest.Builder, x string, nodes int) string {
		parts := make([]string, nodes/size)
		for i := range parts {
			parts[i] = block(b, x, i)
		}
		if join == "Concat" {
			return b.Op(join, onnxtest.Attrs{"axis": 0}, parts...)
		}
		return b.Op(join, nil, parts...)
	}
}

func shifted(b *onnxtest.Builder, x string, i int) string {
	return b.Op("Add", nil, x, b.Constant(testkit.Random(uint64(i), 1, 8)))
}

// largeShapes each add about so many nodes that read x, which is float32[batch 8].
var largeShapes = map[string]func(b *onnxtest.Builder, x string, nodes int) string{
	"chain": chained(1, func(b *onnxtest.Builder, x string, i int) string {
		return b.Op([]string{"Softmax", "Sin"}[i%2], nil, x)
	}),
	"elementwise":  chained(1, func(b *onnxtest.Builder, x string, i int) string { return b.Op([]string{"Tanh", "Neg"}[i%2], nil, x) }),
	"initialisers": chained(1, shifted),
	"one constant": chained(2, func(b *onnxtest.Builder, x string, _ int) string {
		return b.Op("Softmax", nil, b.Op("Mul", nil, x, b.Constant(tensor.Scalar[float32](3))))
	}),
	"layers": chained(3, func(b *onnxtest.Builder, x string, i int) string {
		return b.Op("Relu", nil, shifted(b, b.Op("MatMul", nil, x, b.Constant(testkit.Random(uint64(i), 8, 8))), i))
	}),
	"GELUs": chained(5, func(b *onnxtest.Builder, x string, _ int) string {
		with := func(op, v string, k float32) string { return b.Op(op, nil, v, b.Constant(tensor.Scalar(k))) }
		return with("Mul", b.Op("Mul", nil, x, with("Add", b.Op("Erf", nil, with("Div", x, 1.4142135)), 1)), 0.5)
	}),
	"reshapes": chained(4, func(b *onnxtest.Builder, x string, _ int) string {
		return b.Op("Softmax", nil, b.Op("Reshape", nil, b.Op("Flatten", onnxtest.Attrs{"axis": 0}, x), b.Op("Shape", nil, x)))
	}),
	"transposes": chained(2, func(b *onnxtest.Builder, x string, _ int) string {
		return b.Op("Sin", nil, b.Op("Transpose", nil, x))
	}),
	"constants": func(b *onnxtest.Builder, x string, nodes int) string {
		return b.Op("Add", nil, x, chained(1, shifted)(b, b.Constant(testkit.Random(1, 1, 8)), nodes))
	},
	"branches": func(b *onnxtest.Builder, x string, nodes int) string {
		condition := b.Op("Cast", onnxtest.Attrs{"to": tensor.Bool}, b.Op("ReduceMax", nil, x))
		return chained(5, func(b *onnxtest.Builder, x string, i int) string {
			branch := b.Body()
			branch.Output(fmt.Sprint("result", i), branch.Op("Sin", nil, x))
			return b.Op("If", onnxtest.Attrs{"then_branch": branch, "else_branch": branch}, condition)
		})(b, x, nodes)
	},
	"wide":     fanned(1, "Concat", shifted),
	"wide sum": fanned(1, "Sum", shifted),
	"wide attributes": fanned(1, "Concat", func(b *onnxtest.Builder, x string, i int) string {
		return b.Op("LeakyRelu", onnxtest.Attrs{"alpha": float64(i)}, x)
	}),
	"wide twins": fanned(1, "Concat", func(b *onnxtest.Builder, x string, _ int) string { return b.Op("Sin", nil, x) }),
	"wide layers": fanned(3, "Concat", func(b *onnxtest.Builder, x string, i int) string {
		return b.Op("Relu", nil, shifted(b, b.Op("MatMul", nil, x, b.Constant(testkit.Random(uint64(i), 8, 8))), i))
	}),
	"outputs": func(b *onnxtest.Builder, x string, nodes int) string {
		for i := range nodes / 2 {
			b.Output(fmt.Sprint("y", i), shifted(b, x, i))
		}
		return x
	},
}

func largeModel(shape string, nodes int) []byte {
	b := onnxtest.New(21)
	b.Output("y", largeShapes[shape](b, b.Input("x", tensor.Float32, "batch", 8), nodes))
	return b.Bytes()
}

// firstResult opens a model and runs it once. It returns the bytes that this allocated, and those that the model keeps.
func firstResult(tb testing.TB, file []byte, between func()) (allocated, kept float64) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	between()
	model, err := tenon.OpenBytes(file)
	if err != nil {
		tb.Fatal(err)
	}
	defer model.Close()
	if _, err := model.Run(tb.Context(), tenon.Values{"x": testkit.Random(1, 1, 8)}); err != nil {
		tb.Fatal(err)
	}
	between()
	runtime.GC()
	runtime.ReadMemStats(&after)
	runtime.KeepAlive(file)
	return float64(after.TotalAlloc - before.TotalAlloc), float64(after.HeapAlloc) - float64(before.HeapAlloc)
}

func TestMemoryGrowsLinearlyWithTheNodes(t *testing.T) {
	const few, many = 200, 1600
	firstResult(t, largeModel("chain", 1), func() {}) // the first model also makes the registrar
	for shape := range largeShapes {
		small, _ := firstResult(t, largeModel(shape, few), func() {})
		large, _ := firstResult(t, largeModel(shape, many), func() {})
		if large/many > 1.6*small/few {
			t.Errorf("%s: each of %d nodes takes %.0f bytes, and each of %d takes %.0f", shape, few, small/few, many, large/many)
		}
	}
}

// With the stack kept this small, any recursion along the graph would end the process.
func TestALongChainNeedsNoDeepStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(128 << 10))
	for _, shape := range []string{"chain", "elementwise", "transposes", "constants", "branches"} {
		t.Run(shape, func(t *testing.T) { firstResult(t, largeModel(shape, 3000), func() {}) })
	}
}

// BenchmarkFirstResult opens and runs large graphs of several shapes.
func BenchmarkFirstResult(b *testing.B) {
	for _, shape := range slices.Sorted(maps.Keys(largeShapes)) {
		for _, nodes := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(shape, "/", nodes), func(b *testing.B) {
				file := largeModel(shape, nodes)
				var allocated, kept, seconds float64
				for b.Loop() {
					seconds = 0
					allocated, kept = firstResult(b, file, func() { seconds = processSeconds() - seconds })
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(seconds*1e6/float64(nodes), "CPU-µs/node")
				b.ReportMetric(allocated/float64(nodes), "B-allocated/node")
				b.ReportMetric(kept/float64(nodes), "B-kept/node")
			})
		}
	}
}
