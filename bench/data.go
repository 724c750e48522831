package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// largestCode is the size of the largest 8-bit code, to which a number of size 1 is scaled.
const largestCode = 127

// sample is a case with numbers in it, for one class of dtypes.
type sample struct {
	Case
	data      []*tensor.Tensor // in float64; nil where the input is absent or has its own value
	quantised bool             // in 8 bits, and so is the result
	blocked   bool             // the weight alone is quantised, in blocks
	backward  bool
	reference []float64 // the first output; nil if it cannot be computed in float64
}

// newSample draws fractions from -1 to 1, or else whole numbers from 1 to 7.
func newSample(c Case, whole bool) (*sample, error) {
	s, random := &sample{Case: c, data: make([]*tensor.Tensor, len(c.Inputs))}, rand.New(rand.NewPCG(1, 2))
	for i, in := range c.Inputs {
		if in.Dims == nil {
			continue
		}
		s.data[i] = tensor.New(tensor.Float64, in.Dims...)
		values, err := tensor.Data[float64](s.data[i])
		if err != nil {
			return nil, err
		}
		for j := range values {
			values[j] = 2*random.Float64() - 1
			if whole {
				values[j] = 1 + math.Floor(7*math.Abs(values[j]))
			} else if in.Low != in.High {
				values[j] = in.Low + (in.High-in.Low)*(values[j]+1)/2
			}
		}
	}
	return s, nil
}

// build adds the case in a dtype to a graph, and returns the inputs to feed it.
func (s *sample) build(b *graph.Builder, dtype tensor.DType) map[string]tensor.Value {
	params, _, _ := s.Op.Signature().Parse()
	fed, in := map[string]tensor.Value{}, make([]*graph.Value, len(s.Inputs))
	add := func(i int, t *tensor.Tensor, dtype tensor.DType) *graph.Value {
		t, err := tensor.Cast(t, dtype)
		if err != nil {
			b.Failf("%w", err)
			return nil
		}
		if s.Inputs[i].Weight && !s.backward {
			return b.Constant(t)
		}
		fed[strconv.Itoa(i)] = t
		return b.Input(strconv.Itoa(i), operator.Constant(t))
	}
	for i, input := range s.Inputs {
		switch {
		case input.Value != nil:
			in[i] = b.Constant(input.Value)
		case input.Dims == nil || len(params) == 0:
		case s.blocked && i == 1:
			in[i] = s.inBlocks(b, dtype)
		case s.blocked:
			in[i] = add(i, s.data[i], dtypeFor(params.At(i), tensor.Float32))
		case !s.quantised:
			in[i] = add(i, s.data[i], dtypeFor(params.At(i), dtype))
		case i > 1:
			in[i] = add(i, s.data[i], tensor.Float32)
		default:
			codes := dtype
			if input.Weight {
				codes = tensor.Int8
			}
			in[i] = b.Apply(quant.DequantizeLinear{}, add(i, encode(s.data[i], codes), codes),
				b.Scalar(tensor.Float32, 1.0/largestCode), b.Scalar(codes, zeroCode(codes)))
		}
	}
	if s.backward {
		addGradients(b, b.Add(s.Op, in...), fed)
		return fed
	}
	y := b.Apply(s.Op, in...)
	if s.quantised {
		y = b.Apply(quant.QuantizeLinear{To: dtype}, y, b.Scalar(tensor.Float32, s.outputScale()), b.Scalar(dtype, zeroCode(dtype)))
	}
	b.Output(y)
	return fed
}

// inBlocks returns the weight as codes of a narrow dtype, with a scale for each block along the summed axis.
func (s *sample) inBlocks(b *graph.Builder, dtype tensor.DType) *graph.Value {
	const blockSize = 32
	fc, isFC := s.Op.(operator.FC)
	if !isFC {
		b.Failf("only FC has kernels for weights of %d bits", dtype.Bits())
		return nil
	}
	granularity := quant.Granularity{BlockSize: blockSize}
	if fc.TransposeW {
		granularity.Axis = 1
	}
	dims := slices.Clone(s.data[1].Dims())
	dims[granularity.Axis] = (dims[granularity.Axis] + blockSize - 1) / blockSize
	filled := func(dtype tensor.DType, value float64) *graph.Value {
		return b.ConstantAs(tensor.Vector(slices.Repeat([]float64{value}, dims[0]*dims[1])...).Reshape(dims...), dtype)
	}
	middle := float64(int(1) << (dtype.Bits() - 1))
	scale, zero := max(largest(s.data[1].Floats()), 1)/(middle-1), middle
	if dtype.IsSigned() {
		zero = 0
	}
	codes := s.data[1].Floats()
	for i, v := range codes {
		codes[i] = math.Round(v/scale) + zero
	}
	weight := b.ConstantAs(tensor.Vector(codes...).Reshape(s.data[1].Dims()...), dtype)
	if dtype.IsSigned() {
		return b.Apply(quant.DequantizeLinear{Granularity: granularity}, weight, filled(tensor.Float32, scale))
	}
	return b.Apply(quant.DequantizeLinear{Granularity: granularity}, weight, filled(tensor.Float32, scale), filled(dtype, zero))
}

func zeroCode(dtype tensor.DType) float64 {
	if dtype == tensor.Uint8 {
		return largestCode + 1
	}
	return 0
}

func encode(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	codes := t.Floats()
	for i, v := range codes {
		codes[i] = math.Round(v*largestCode) + zeroCode(dtype)
	}
	return tensor.Vector(codes...).Reshape(t.Dims()...)
}

func (s *sample) outputScale() float64 {
	return max(largest(s.reference), math.SmallestNonzeroFloat32*largestCode) / largestCode
}

// decode returns the numbers that an output stands for.
func (s *sample) decode(t *tensor.Tensor) []float64 {
	values := t.Floats()
	if s.quantised {
		scale, zero := s.outputScale(), zeroCode(t.DType())
		for i, code := range values {
			values[i] = (code - zero) * scale
		}
	}
	return values
}

// answer returns what a result of a dtype should stand for. Integers drop their fractions, and wrap.
func (s *sample) answer(dtype tensor.DType) []float64 {
	if s.reference == nil || s.quantised || !dtype.IsInteger() {
		return s.reference
	}
	wide, _ := tensor.Cast(tensor.Vector(s.reference...), tensor.Int64) // these casts exist
	narrow, _ := tensor.Cast(wide, dtype)
	return narrow.Floats()
}

func largest(values []float64) (size float64) {
	for _, v := range values {
		if valuediff.Finite(v) {
			size = max(size, math.Abs(v))
		}
	}
	return size
}

// relativeError returns the largest difference over the largest finite size in
// want, or nil if there is nothing to compare. It is at most the largest float32.
func relativeError(got, want []float64) *float64 {
	if want == nil || len(got) != len(want) {
		return nil
	}
	var worst float64
	for i, w := range want {
		if got[i] == w || math.IsNaN(w) && math.IsNaN(got[i]) {
			continue
		}
		worst = max(worst, math.Abs(got[i]-w))
		if math.IsNaN(worst) {
			worst = math.Inf(1)
		}
	}
	if worst > 0 {
		worst = min(worst/largest(want), math.MaxFloat32)
	}
	return &worst
}
