package graph

import (
	"hash/fnv"
	"math"
	"math/rand/v2"

	"github.com/tenon/tenon/tensor"
)

// Initializer draws the first value of one element of a weight.
type Initializer func(*rand.Rand) float64

// Filled gives every element one value, as for a bias.
func Filled(value float64) Initializer { return func(*rand.Rand) float64 { return value } }

// Normal draws from a normal distribution with a mean of 0.
func Normal(deviation float64) Initializer {
	return func(r *rand.Rand) float64 { return r.NormFloat64() * deviation }
}

// Uniform draws evenly from -bound up to bound.
func Uniform(bound float64) Initializer {
	return func(r *rand.Rand) float64 { return (2*r.Float64() - 1) * bound }
}

// He suits a layer before a Relu, each of whose outputs sums so many inputs. Its variance is 2/inputs.
func He(inputs int) Initializer { return Normal(math.Sqrt(2 / float64(inputs))) }

// Glorot suits other layers. Its variance is 2/(inputs+outputs).
func Glorot(inputs, outputs int) Initializer { return Uniform(math.Sqrt(6 / float64(inputs+outputs))) }

// Weight returns a float32 constant with a name, by which it is trained and saved. Its
// elements depend only on that and on [Builder.Seed], so a new layer leaves the others as they were.
// For given elements or another dtype, use [Builder.Named] on a [Builder.Constant].
func (b *Builder) Weight(name string, draw Initializer, dims ...int) *Value {
	t := tensor.New(tensor.Float32, dims...)
	elements, err := tensor.Data[float32](t)
	switch {
	case err != nil:
		b.Failf("weight %q: %w", name, err)
	case draw == nil:
		b.Failf("weight %q: the initializer is nil, want one such as He or Filled", name)
	}
	if b.err != nil {
		return b.placeholder()
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	random := rand.New(rand.NewPCG(b.Seed, hash.Sum64()))
	for i := range elements {
		elements[i] = float32(draw(random))
	}
	return b.Named(name, b.Constant(t))
}

// Named gives v a name that no other value of b's has, and returns it. An output is known by its value's name.
func (b *Builder) Named(name string, v *Value) *Value {
	switch other := b.named[name]; {
	case v == nil || name == "":
		b.Failf("the value or its name %q is missing, want both", name)
	case other != nil && other != v:
		b.Failf("two values are named %q, want one", name)
	case v.Name != "" && v.Name != name && v.Producer == nil:
		b.Failf("%q would be renamed %q, want an Identity between them", v.Name, name)
	default:
		if b.named == nil {
			b.named = map[string]*Value{}
		}
		v.Name, b.named[name] = name, v
		return v
	}
	return b.placeholder()
}
