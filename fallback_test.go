package tenon_test

import (
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/builtin"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// sources open a model in each way, and then spoil what they opened it from.
var sources = map[string]func(t *testing.T, file []byte) (*tenon.Model, error){
	"bytes": func(_ *testing.T, file []byte) (*tenon.Model, error) {
		defer clear(file)
		return tenon.OpenBytes(file)
	},
	"file system": func(_ *testing.T, file []byte) (*tenon.Model, error) {
		defer clear(file)
		return tenon.OpenFS(fstest.MapFS{"m.onnx": {Data: file}}, "m.onnx")
	},
	"file": func(t *testing.T, file []byte) (*tenon.Model, error) {
		name := filepath.Join(t.TempDir(), "m.onnx")
		writeFile(t, name, file)
		defer writeFile(t, name, nil)
		return tenon.Open(name)
	},
	"graph": func(_ *testing.T, file []byte) (*tenon.Model, error) {
		m, err := onnx.Import(file, onnx.Options{Importers: builtin.Importers()})
		if err != nil {
			return nil, err
		}
		for i, v := range m.Graph.Outputs {
			v.Name = m.Outputs[i].Name
		}
		return tenon.OpenGraph(m.Graph)
	},
}

func TestInputsThatBelieThePlanRunFromAnySource(t *testing.T) {
	sum := func() []byte {
		file, _, _ := sumModel()
		return file
	}
	// The target is [length-1, 2].
	reshape := func() []byte {
		b := onnxtest.New(18)
		rows := b.Op("Sub", nil, b.Op("Shape", nil, b.Input("list", tensor.Float32, "length")), b.Constant(tensor.Vector[int64](1)))
		target := b.Op("Concat", onnxtest.Attrs{"axis": 0}, rows, b.Constant(tensor.Vector[int64](2)))
		y := b.Op("Reshape", nil, b.Input("x", tensor.Float32, "rows", "columns"), target)
		b.Output("y", b.Op("Cast", onnxtest.Attrs{"to": tensor.Float32}, b.Op("Shape", nil, y)))
		return b.Bytes()
	}
	zeros := func(dims ...int) *tensor.Tensor { return tensor.New(tensor.Float32, dims...) }
	for _, c := range []struct {
		name string
		file func() []byte
		in   tenon.Values
		want *tensor.Tensor
	}{
		{"one name for two sizes", sum, tenon.Values{"a": row(1, 2), "b": row(1, 1, 2, 2)}, row(11, 22, 22, 44)},
		{"a target of 0 copies", reshape, tenon.Values{"list": zeros(1), "x": zeros(3, 2)}, tensor.Vector[float32](3, 2)},
		{"a target of -1 takes the rest", reshape, tenon.Values{"list": zeros(0), "x": zeros(2, 4)}, tensor.Vector[float32](4, 2)},
	} {
		for source, open := range sources {
			t.Run(c.name+"/"+source, func(t *testing.T) {
				model, err := open(t, c.file())
				if err != nil {
					t.Fatal(err)
				}
				defer model.Close()
				expectValue(t, runModel(t, model, c.in)["y"], c.want)
			})
		}
	}
}

func TestExternalDataServesASecondPlanOnceItIsGone(t *testing.T) {
	b, folder := onnxtest.New(21), t.TempDir()
	sum := b.Op("Add", nil, b.Input("a", tensor.Uint8, "n"), b.Input("b", tensor.Uint8, "n"))
	b.Output("y", b.Op("Add", nil, sum, b.External("w.bin", 0, tensor.Uint8, 2)))
	writeFile(t, filepath.Join(folder, "m.onnx"), b.Bytes())
	writeFile(t, filepath.Join(folder, "w.bin"), []byte{10, 20})
	model, err := tenon.Open(filepath.Join(folder, "m.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
	expectValue(t, runModel(t, model, tenon.Values{"a": tensor.Vector[uint8](1), "b": tensor.Vector[uint8](2, 3)})["y"], tensor.Vector[uint8](13, 24))
}

// The weights of a second plan come out of the first one's, which are packed, transposed, widened or rounded.
func TestASecondPlanCostsNoCopyOfTheWeightsUntilItIsNeeded(t *testing.T) {
	const depth, width = 1056, 1003
	product := func(dtype tensor.DType) func(g *randgraph.G, x string) string {
		return func(g *randgraph.G, x string) string {
			return g.Call("MatMul", g.Op("Cast", randgraph.Attrs{"to": dtype}, x), g.Constant(g.Random(dtype, depth, width)))
		}
	}
	integers := func(dtype tensor.DType) func(g *randgraph.G, x string) string {
		return func(g *randgraph.G, x string) string {
			return g.Call("MatMulInteger", g.Call("DynamicQuantizeLinear", x), g.Constant(g.Random(dtype, depth, width)))
		}
	}
	blocks := func(bits int) func(g *randgraph.G, x string) string {
		return func(g *randgraph.G, x string) string {
			g.Import("com.microsoft", 1)
			return g.Op("com.microsoft.MatMulNBits", randgraph.Attrs{"K": depth, "N": width, "bits": bits, "block_size": 32}, x,
				g.Constant(g.Random(tensor.Uint8, width, depth/32, 4*bits)), g.Constant(g.Random(tensor.Float32, width*depth/32)))
		}
	}
	convolution := func(dtype tensor.DType, side, groups int) func(g *randgraph.G, x string) string {
		return func(g *randgraph.G, x string) string {
			image := g.Call("Expand", g.Call("Reshape", x, g.List(-1, depth/6, 6, 1)), g.List(1, 1, 1, side))
			attrs := randgraph.Attrs{"group": groups, "pads": []int{1, 1, 1, 1}}
			return g.Op("Conv", attrs, g.Op("Cast", randgraph.Attrs{"to": dtype}, image), g.Constant(g.Random(dtype, 202, depth/6/groups, 3, 3)))
		}
	}
	integerConvolution := func(dtype tensor.DType, groups, dilation int) func(g *randgraph.G, x string) string {
		return func(g *randgraph.G, x string) string {
			image := g.Call("DynamicQuantizeLinear", g.Call("Reshape", x, g.List(-1, depth/16, 4, 4)))
			attrs := randgraph.Attrs{"group": groups, "pads": []int{1, 1, 1, 1}, "dilations": []int{1, dilation}}
			return g.Op("ConvInteger", attrs, image, g.Constant(g.Random(dtype, 1002*groups, depth/16/groups, 3, 3)))
		}
	}
	_, device := accumulator(t)
	for _, c := range []struct {
		name    string
		layer   func(g *randgraph.G, x string) string
		options []tenon.Option
	}{
		{name: "float32", layer: product(tensor.Float32)},
		{name: "float64", layer: product(tensor.Float64)},
		{name: "float16", layer: product(tensor.Float16)},
		{name: "stored narrow", layer: product(tensor.Float32), options: []tenon.Option{tenon.StoreWeights(tensor.BFloat16)}},
		{name: "int8", layer: integers(tensor.Int8)},
		{name: "uint8", layer: integers(tensor.Uint8)},
		{name: "4 bits", layer: blocks(4)},
		{name: "8 bits", layer: blocks(8)},
		{name: "convolution in groups", layer: convolution(tensor.Float32, 2, 2)},
		{name: "convolution in float16", layer: convolution(tensor.Float16, 2, 1)},
		{name: "convolution by Winograd", layer: convolution(tensor.Float32, 80, 1)},
		{name: "convolution in int8", layer: integerConvolution(tensor.Int8, 1, 1)},
		{name: "convolution in uint8, dilated", layer: integerConvolution(tensor.Uint8, 1, 2)},
		{name: "convolution in int8 groups", layer: integerConvolution(tensor.Int8, 2, 1)},
		{name: "recurrent", layer: func(g *randgraph.G, x string) string {
			return g.Op("GRU", randgraph.Attrs{"hidden_size": 50, "direction": "bidirectional"}, g.Call("Unsqueeze", x, g.List(1)),
				g.Constant(g.Random(tensor.Float32, 2, 150, depth)), g.Constant(g.Random(tensor.Float32, 2, 150, 50)))
		}},
		{name: "on a device", layer: product(tensor.Float32), options: []tenon.Option{tenon.With(device), tenon.Place(device.Name(), "MatMul*")}},
		{name: "by rows", layer: func(g *randgraph.G, x string) string {
			return g.Op("Gemm", randgraph.Attrs{"transB": true}, x, g.Constant(g.Random(tensor.Float32, width, depth)))
		}},
		{name: "transposed", layer: func(g *randgraph.G, x string) string {
			return g.Call("MatMul", x, g.Op("Transpose", randgraph.Attrs{"perm": []int{1, 0}}, g.Constant(g.Random(tensor.Float32, width, depth))))
		}},
		{name: "as it is", layer: func(g *randgraph.G, x string) string {
			return g.Call("Mul", g.Call("Unsqueeze", x, g.List(1)), g.Constant(g.Random(tensor.Float32, 300, depth)))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := randgraph.New(1, 21)
			g.Out(c.layer(g, g.Call("Add", g.FeedAs(testkit.Random(1, 1, depth), "n", depth), g.FeedAs(testkit.Random(2, 2, depth), "n", depth))))
			file := g.Bytes()
			open := func(options ...tenon.Option) (*tenon.Model, int64) {
				before := liveHeap()
				model := openModel(t, file, append(options, c.options...)...)
				t.Cleanup(func() { model.Close() })
				return model, liveHeap() - before
			}
			loose, least := open(tenon.LooseDims())
			model, held := open()
			if held-least > int64(len(file)/8) {
				t.Errorf("the model holds %d bytes more than one that needs no second plan, and its file has %d", held-least, len(file))
			}
			// The second plan shares the packed weights, so only the weights themselves show a fault in unpacking.
			outline, _, err := onnx.ReadOutline(file)
			if err != nil {
				t.Fatal(err)
			}
			var names []string
			for _, weight := range outline.Weights {
				names = append(names, weight.Name)
			}
			weights := runModel(t, openModel(t, file, tenon.Outputs(names...)), nil)
			clear(file)
			expectValue(t, runModel(t, model, g.Feeds)["out0"], runModel(t, loose, g.Feeds)["out0"])
			for name, got := range eval(t, model, nil, names...) {
				want := weights[name].(*tensor.Tensor)
				if c.name == "stored narrow" {
					want, _ = tensor.Cast(want, tensor.BFloat16)
					want, _ = tensor.Cast(want, tensor.Float32)
				}
				if !want.Equal(got.(*tensor.Tensor)) {
					t.Errorf("the weight %q comes back changed", name)
				}
			}
		})
	}
}

// liveHeap takes the least of a few readings: the registers of a worker that still spins may point to garbage.
func liveHeap() int64 {
	least := int64(math.MaxInt64)
	for range 3 {
		time.Sleep(time.Millisecond)
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		least = min(least, int64(stats.HeapAlloc))
	}
	return least
}
