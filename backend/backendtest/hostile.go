package backendtest

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// hostility is a way in which real data differs from noise around 0.
type hostility uint8

const (
	nonFinite hostility = iota
	whole
	outliers
	offset
	hostilities // their number
)

func (h hostility) String() string {
	return [...]string{"NaN and infinities", "whole numbers and zeros", "outliers", "a large offset"}[h]
}

// fewestHostile is the fewest elements with room for hostile values among ordinary ones.
const fewestHostile = 8

// hostile returns the case on hostile data, with no answers. It reports false if no input can take such data.
func (c Case) hostile(h hostility, how feeding) (changed Case, ok bool) {
	changed = Case{Name: c.Name, Op: c.Op, In: slices.Clone(c.In)}
	if cast, isCast := c.Op.(operator.Cast); isCast && cast.To.IsInteger() && h != whole {
		return changed, false // the result is undefined outside the integer's range
	}
	_, pointwise := c.Op.(operator.Pointwise)
	// In a weight or a key, NaN meets the zeros of padding and masks, which a kernel may multiply or skip.
	onlyFirst := how == firstFed || h == offset || h == nonFinite && !pointwise
	for i, t := range c.In {
		if t == nil || c.params().At(i).Shaping {
			continue
		}
		if slices.Contains(c.drawn, i) && t.DType().IsFloat() && t.DType().Size() > 1 {
			values, random := t.Floats(), rand.New(rand.NewPCG(uint64(i), uint64(h)))
			if h.spoil(values, c.Op, t.DType(), random) {
				changed.In[i], _ = tensor.Cast(tensor.Vector(values...).Reshape(t.Dims()...), t.DType()) // every float has this cast
				ok = ok || t.Len() >= fewestHostile
			}
		}
		if onlyFirst {
			break
		}
	}
	return changed, ok
}

// spoil changes the values of one input, and reports whether it did.
func (h hostility) spoil(values []float64, op operator.Operator, dtype tensor.DType, random *rand.Rand) bool {
	far, farther := 1e4, 1e6
	if dtype.Size() == 2 {
		far, farther = 50, 1000
	}
	_, pointwise := op.(operator.Pointwise)
	var rare []float64
	switch {
	case h == whole:
		for i, x := range values {
			values[i] = math.Round(3 * x)
		}
		return true
	case h == offset:
		for i := range values {
			values[i] += far
		}
		return true
	case len(values) < fewestHostile:
		return false
	case h == nonFinite:
		rare = nonFiniteFor(op)
	case pointwise:
		// Around these, exponentials and squares overflow and underflow.
		rare = []float64{100, -100, 20, -20, 89, -89, 750, -750, far, -far, farther, -farther, 1e-6, -1e-6, 0}
		if dtype.Size() > 2 {
			rare = append(rare, 1e20, -1e20, 1e-20)
		}
	default:
		rare = []float64{farther, -farther / 3}
	}
	count := min(len(rare), len(values)/fewestHostile) // so that some outputs depend on none of them
	if pointwise && rare != nil {
		count = len(values) / 2
	}
	for i, at := range random.Perm(len(values))[:count] {
		values[at] = rare[i%len(rare)]
	}
	return count > 0
}

// nonFiniteFor returns the values that are not finite, and on which an operator has one right answer.
func nonFiniteFor(op operator.Operator) []float64 {
	nan, inf := math.NaN(), math.Inf(1)
	var activation operator.Activation
	switch op := op.(type) {
	case operator.ArgMax, operator.ArgMin, operator.TopK, operator.Hardmax, operator.MaxPool, operator.MaxRoiPool, quant.QuantizeLinear:
		return []float64{inf, -inf} // NaN has no place in an order, and no code
	case quant.DynamicQuantizeLinear:
		return nil
	case operator.Activator:
		activation = op.Activation()
	case operator.FC:
		activation = op.Activation
	}
	// x·gate(x) at -Inf is NaN by its formula and 0 as a limit.
	if slices.Contains([]operator.ActivationKind{operator.ActHardSwish, operator.ActSwish, operator.ActGelu, operator.ActGeluTanh}, activation.Kind) {
		return []float64{nan}
	}
	return []float64{nan, inf, -inf}
}

// round is one more run of a trial, on hostile data.
type round struct {
	hostility hostility
	fed, want []*tensor.Tensor
	// For each output, nudged has the answers for inputs that are a few roundings away, and friendly those of the
	// case itself. For NaN and infinities, nudged has the answers for large numbers in their places.
	nudged, friendly []*tensor.Tensor
	pointwise, exact bool
}

// addRounds gives a trial of a built-in case runs on hostile data, after so many such runs before.
// A device may be slow to launch, so once it has had every kind, its trials take one each, in turn.
func (c *checker) addRounds(t *trial, answered Case, how feeding, before int) {
	_, pointwise := answered.Op.(operator.Pointwise)
	most := int(hostilities)
	if c.device != nil && before >= most {
		most = 1
	}
	for step := range hostilities {
		// Cases alternate between two feedings, so each kind lasts for two turns.
		h := (hostility(before/2%int(hostilities)) + step) % hostilities
		changed, ok := answered.hostile(h, how)
		if !ok || len(t.rounds) == most {
			continue
		}
		want, err := c.answers(changed)
		if err != nil {
			continue // the operator refuses such data
		}
		nudged := want
		if !pointwise && h != whole {
			nudged, err = c.answers(changed.nudged(h, answered, t.tolerance))
			if err != nil {
				continue
			}
		}
		t.rounds = append(t.rounds, round{
			hostility: h, fed: lists.Pick(changed.In, t.fedAt), want: lists.Pick(want, t.wantedAt), nudged: lists.Pick(nudged, t.wantedAt), friendly: t.want,
			pointwise: pointwise, exact: changed.roundsOnce(),
		})
	}
}

// nudged returns a hostile case in float64 with each number moved by a small share of the tolerance, which shows how
// far rounding alone may move each answer. NaN and infinities become large numbers, which shows what depends on them.
func (c Case) nudged(h hostility, friendly Case, tolerance float64) Case {
	wide, random := c.withFloats(tensor.Float64, false), rand.New(rand.NewPCG(1, 2))
	for _, i := range friendly.drawn {
		if wide.In[i].DType() != tensor.Float64 || c.params().At(i).Shaping {
			continue
		}
		values := wide.In[i].Floats()
		for j, x := range values {
			switch {
			case h != nonFinite:
				values[j] *= 1 + random.NormFloat64()*tolerance/32
			case !valuediff.Finite(x):
				values[j] = 1000
			}
		}
		wide.In[i] = tensor.Vector(values...).Reshape(wide.In[i].Dims()...)
	}
	return wide
}

// isSmallWhole reports whether x is a whole number that float32 holds.
func isSmallWhole(x float64) bool { return x == math.Round(x) && math.Abs(x) <= 1<<24 }

// roundsOnce reports whether a case is of small whole numbers, on which its operator rounds at most once. A whole result is then exact.
func (c Case) roundsOnce() bool {
	const largest = 256 // which keeps sums of products exact
	for _, t := range c.In {
		if t != nil && slices.ContainsFunc(t.Floats(), func(x float64) bool { return !isSmallWhole(x) || math.Abs(x) > largest }) {
			return false
		}
	}
	switch op := c.Op.(type) {
	case operator.Add, operator.Sub, operator.Mul, operator.Div, operator.Mod, operator.Pow, operator.Sqrt, operator.Reciprocal,
		operator.ReduceSum, operator.ReduceMean, operator.ReduceSumSquare, operator.CumSum, operator.AveragePool, operator.GlobalAveragePool,
		operator.MatMul, operator.Conv, operator.ConvTranspose:
		return true
	case operator.FC:
		return op.Activation.Kind <= operator.ActClamp
	}
	return false
}

// agreement returns the test of one output's floats. An element that the hostile values do not move is held as closely as without them.
func (r round) agreement(output int, tolerance float64) agreement {
	if !r.want[output].DType().IsFloat() {
		return nil
	}
	exact, nudged, friendly := r.want[output].Floats(), r.nudged[output].Floats(), r.friendly[output].Floats()
	if len(nudged) != len(exact) || len(friendly) != len(exact) {
		return within(tolerance, exact) // the dims depend on data
	}
	doubts := make([]float64, len(exact))
	for i := range doubts {
		if r.hostility != nonFinite && valuediff.Finite(nudged[i]-exact[i]) {
			doubts[i] = math.Abs(nudged[i] - exact[i])
		}
	}
	usualScale := rootMeanSquare(friendly)
	scale, doubt := max(usualScale, rootMeanSquare(exact)), 4*rootMeanSquare(doubts)
	return func(i int, got, want float64) bool {
		switch {
		case r.pointwise || exact[i] == friendly[i]:
			return valuediff.Near(got, want, tolerance*(math.Abs(want)+usualScale))
		case !valuediff.Finite(want):
			// The order of a sum decides between NaN and an infinity, and a weight of 0 may be skipped.
			return !valuediff.Finite(got) || r.hostility == nonFinite && nudged[i] == friendly[i]
		}
		return valuediff.Near(got, want, tolerance*(math.Abs(want)+scale)+doubts[i]+doubt)
	}
}
