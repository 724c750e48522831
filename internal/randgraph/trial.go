package randgraph

import (
	"math"
	"math/rand/v2"

	"github.com/tenon/tenon/tensor"
)

// Data is a kind of input that is unlike the noise that tests usually feed.
type Data int

// The kinds of data.
const (
	Noise     Data = iota
	Offset         // far from 0, as times are
	Whole          // whole numbers
	Zeros          // with long runs of exact zeros
	Outlier        // with one huge element
	NotFinite      // with one NaN or infinity
	Single         // with named dims of 1
	Empty          // with named dims of 0 and 1
	DataKinds      // counts them
)

// Judge is what a model's results are held to.
type Judge int

// The judges.
const (
	Near      Judge = iota // about as near to the float64 results as the written graph's are
	AsWritten              // the results of the written graph, to the bit
	Exact                  // the float64 results, to the bit: no step has anything to round
)

// Trial is one form of a seed's model. All that have the same Data compute the same function of the same numbers.
type Trial struct {
	Data Data
	// Wide makes float64 of all that would be float32.
	Wide bool
	// Shake, unless it is 0, seeds changes in the learned weights and the inner values of a wide
	// model, as large as float32's rounding. They show how far another order of a sum may move a result.
	Shake int
	// Coarse makes those changes as large as bfloat16's rounding.
	Coarse bool
}

// epsilon is the gap between 1 and the next number.
func (t Trial) epsilon() float64 {
	if t.Coarse {
		return 0x1p-7
	}
	return 0x1p-23
}

// Try returns the model for a seed in the form that a trial asks for.
func (n Network) Try(seed int, trial Trial) *G {
	g := New(seed, 14, 17, 18, 21)
	g.trial, g.symbolic = trial, g.symbolic || trial.Data >= Single
	n.draw(g)
	return g
}

// Constant adds a weight.
func (g *G) Constant(t *tensor.Tensor) string { return g.Builder.Constant(g.widened(t)) }

// Op adds a node with one output.
func (g *G) Op(op string, attrs Attrs, inputs ...string) string {
	if op == "Cast" && g.trial.Wide && attrs["to"] == tensor.Float32 {
		attrs = Attrs{"to": tensor.Float64}
	}
	return g.Builder.Op(op, attrs, inputs...)
}

func (g *G) widened(t *tensor.Tensor) *tensor.Tensor {
	if !g.trial.Wide || t.DType() != tensor.Float32 {
		return t
	}
	return floats(tensor.Float64, t.Floats(), t.Dims()...)
}

func (g *G) shaken(t *tensor.Tensor) *tensor.Tensor {
	if g.trial.Shake == 0 {
		return t
	}
	values, random := t.Floats(), rand.New(rand.NewPCG(uint64(g.trial.Shake), uint64(t.Len())))
	for i := range values {
		values[i] *= 1 + random.NormFloat64()*g.trial.epsilon()
	}
	return floats(tensor.Float64, values, t.Dims()...)
}

// rounded shakes an inner value of a network.
func (g *G) rounded(x string) string {
	if g.trial.Shake == 0 {
		return x
	}
	g.shakes++
	noise := g.Op("RandomNormalLike", Attrs{"mean": 1.0, "scale": g.trial.epsilon() / 2, "seed": float64(1000*g.trial.Shake + g.shakes)}, x)
	return g.Call("Mul", x, noise)
}

// spoiled returns a float32 input as the trial's kind of data.
func (g *G) spoiled(t *tensor.Tensor) *tensor.Tensor {
	if t.DType() != tensor.Float32 || t.Len() == 0 || g.trial.Data == Noise || len(g.Inputs) > 0 {
		return t
	}
	values := t.Floats()
	at := g.Int(0, len(values)-1)
	switch g.trial.Data {
	case Offset:
		offset := Pick(g, 100, -1e3, 1e5)
		for i := range values {
			values[i] += offset
		}
	case Whole:
		for i := range values {
			values[i] = math.Round(4 * values[i])
		}
	case Zeros:
		clear(values[at/2 : at/2+len(values)/2])
	case Outlier:
		values[at] = Pick(g, -9999, 1e6, 1e12)
	case NotFinite:
		values[at] = Pick(g, math.NaN(), math.Inf(1), math.Inf(-1))
	}
	return floats(tensor.Float32, values, t.Dims()...)
}

func floats(dtype tensor.DType, values []float64, dims ...int) *tensor.Tensor {
	t, err := tensor.Cast(tensor.Vector(values...).Reshape(dims...), dtype)
	if err != nil {
		panic(err)
	}
	return t
}
