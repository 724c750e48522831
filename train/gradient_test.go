package train_test

import (
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

var seeds = flag.Int("seeds", 15, "the random models drawn of each kind")

func randomLike(t *tensor.Tensor, seed uint64) *tensor.Tensor {
	random, values := rand.New(rand.NewPCG(seed, 0)), t.Floats()
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return must(tensor.Cast(tensor.Vector(values...).Reshape(t.Dims()...), t.DType()))
}

// Rewrites run before and after differentiation, and with them most fusions, layouts and steps that work in place.
func TestRewritesKeepGradients(t *testing.T) {
	for _, network := range randgraph.Networks {
		compared := 0
		for seed := 0; seed < *seeds && !network.Rounds; seed++ {
			if compareWithPlain(t, network, seed) {
				compared++
			}
		}
		if !network.Rounds && compared < *seeds/3 {
			t.Errorf("%s: only %d of %d models had a gradient", network.Name, compared, *seeds)
		}
	}
}

// weightedSum weighs every output of floats by an input named for it, and adds the inputs so that it reaches all.
func weightedSum(model *tenon.Model) (loss train.Loss, inputs []string) {
	loss.Of, inputs = floatsAmong(model.Outputs()), floatsAmong(model.Inputs())
	loss.Build = func(b *graph.Builder, of []*graph.Value) *graph.Value {
		total := b.Scalar(tensor.Float64, 0)
		add := func(v *graph.Value) {
			total = b.Apply(operator.Add{}, total, b.Apply(operator.ReduceSum{}, b.Cast(v, tensor.Float64)))
		}
		for _, in := range b.Graph.Inputs {
			if slices.Contains(inputs, in.Name) {
				add(in)
			}
		}
		for i, name := range loss.Of {
			add(train.Weighted(name, "d"+name).Build(b, of[i:i+1]))
		}
		return total
	}
	return loss, inputs
}

func floatsAmong(ports []tenon.Port) (names []string) {
	for _, port := range ports {
		if port.Type.DType.IsFloat() {
			names = append(names, port.Name)
		}
	}
	return names
}

func compareWithPlain(t *testing.T, network randgraph.Network, seed int) bool {
	g := network.Draw(seed)
	model := must(tenon.OpenBytes(g.Bytes(), tenon.NoRewrites()))
	defer model.Close()
	loss, of := weightedSum(model)
	if loss.Of == nil || of == nil {
		return false
	}
	// Half of the models train their weights, if they have any that can be.
	if withWeights, err := train.NewGradient(train.Bytes(g.Bytes()), loss, nil, tenon.NoRewrites()); err == nil {
		check(t, withWeights.Close())
		if seed%2 == 0 {
			of = append(of, "*")
		}
	}
	plain, err := train.NewGradient(train.Bytes(g.Bytes()), loss, of, tenon.NoRewrites())
	if _, unsupported := errors.AsType[*train.UnsupportedError](err); unsupported {
		return false
	}
	rewritten, rewrittenErr := train.NewGradient(train.Bytes(g.Bytes()), loss, of)
	if err := errors.Join(err, rewrittenErr); err != nil {
		t.Errorf("%s %d: %v\n%v", network.Name, seed, err, g)
		return false
	}
	defer plain.Close()
	defer rewritten.Close()
	for _, growth := range []int{1, 0} {
		in, tolerance := tenon.Values(network.DrawGrown(seed, growth).Feeds), 1e-3
		out := must(model.Run(t.Context(), in))
		for _, name := range loss.Of {
			y := out[name].(*tensor.Tensor)
			in["d"+name] = randomLike(y, 1)
			if y.DType().Size() < 4 {
				tolerance = 5e-2
			}
		}
		_, want, err := plain.Run(t.Context(), in)
		_, got, gotErr := rewritten.Run(t.Context(), in)
		if err := errors.Join(err, gotErr); err != nil {
			t.Errorf("%s %d: %v\n%v", network.Name, seed, err, g)
			return false
		}
		if off := distance(got, want); off > tolerance {
			t.Errorf("%s %d: the gradients are off by %.2g\n%v", network.Name, seed, off, g)
		}
	}
	return true
}

// distance returns the length of the error in all the finite gradients, over 1 plus their length.
func distance(got, want tenon.Values) float64 {
	var errors, squares float64
	for name, w := range want {
		g := got[name].(*tensor.Tensor)
		if !slices.Equal(g.Dims(), w.(*tensor.Tensor).Dims()) {
			return math.Inf(1)
		}
		values := g.Floats()
		for i, v := range w.(*tensor.Tensor).Floats() {
			if off := values[i] - v; !math.IsNaN(v) && !math.IsInf(v, 0) {
				errors, squares = errors+off*off, squares+v*v
			}
		}
	}
	if math.IsNaN(errors) {
		return math.Inf(1)
	}
	return math.Sqrt(errors) / (1 + math.Sqrt(squares))
}

func TestGradientsOfSharedAndUnreachedValues(t *testing.T) {
	b := onnxtest.New(21)
	x, w, rounded := b.Input("x", tensor.Float32, "n"), b.Constant(tensor.Vector[float32](3)), b.Constant(tensor.Vector[float32](1.5))
	y := b.Op("Mul", nil, b.Op("Mul", nil, x, x), b.Op("Add", nil, w, b.Op("Floor", nil, rounded)))
	b.Output("y", b.Op("Add", nil, y, w))
	g := must(train.NewGradient(train.Bytes(b.Bytes()), train.Weighted("y", "dy"), []string{"x", "*"}))
	in := tenon.Values{"x": tensor.Vector[float32](1, 2), "dy": tensor.Vector[float32](1, 10)}
	loss, got, err := g.Run(t.Context(), in)
	check(t, err)
	want := tenon.Values{"x": tensor.Vector[float32](8, 160), w: tensor.Vector[float32](52), rounded: tensor.Vector[float32](0)}
	if loss != 197 || len(got) != len(want) || distance(got, want) != 0 {
		t.Errorf("got %v and %v, want 197 and %v", loss, got, want)
	}
	check(t, g.Close())
	if _, _, err := g.Run(t.Context(), in); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
	_, err = train.NewGradient(train.Bytes(b.Bytes()), train.Weighted("y", "dy"), []string{"x", rounded})
	wantError(t, err, "the loss has no gradient with respect to \""+rounded)
}

func TestONNXGradientTakesItsPointFromItsInputs(t *testing.T) {
	b := onnxtest.New(21)
	x, z, other := b.Input("x", tensor.Float32, 2), b.Input("z", tensor.Float32, 2), b.Input("other", tensor.Float32, 2)
	square := b.Op("Mul", nil, x, x)
	y := b.Op("Mul", nil, b.Op("Mul", nil, square, z), b.Constant(tensor.Scalar[float32](10)))
	gradient := func(xs, zs []string, in ...string) []string {
		return b.OpN(len(xs), "ai.onnx.preview.training.Gradient", onnxtest.Attrs{"xs": xs, "zs": zs, "y": y}, in...)
	}
	both := gradient([]string{x, z}, []string{}, other, other)
	b.Output("dx", both[0])
	b.Output("dz", both[1])
	b.Output("dsquare", gradient([]string{square}, []string{z}, square, z)[0])
	model := must(tenon.OpenBytes(b.Bytes()))
	defer model.Close()
	vector := tensor.Vector[float32]
	got := must(model.Run(t.Context(), tenon.Values{"x": vector(1, 2), "z": vector(3, 4), "other": vector(5, 6)}))
	if want := (tenon.Values{"dx": vector(500, 720), "dz": vector(250, 360), "dsquare": vector(30, 40)}); distance(got, want) != 0 {
		t.Errorf("got %v, want %v", got, want)
	}

	b.Output("again", b.Op("ai.onnx.preview.training.Gradient", onnxtest.Attrs{"xs": []string{x}, "y": "again"}, x))
	_, err := tenon.OpenBytes(b.Bytes())
	wantError(t, err, "without cycles")
}
