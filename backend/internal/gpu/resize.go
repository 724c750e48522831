package gpu

import (
	"math"

	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/resample"
)

type resampling struct {
	count            int
	inner, out       divisor
	in, taps         int
	weighted         bool
	outside          float32
	narrowX, narrowY bool
}

// bindResize works one axis at a time, with float32 in between.
func bindResize(op operator.Resize, p *plan) {
	const maxTable = 1 << 16
	axes, err := resample.Axes(op, p.In, p.Out[0])
	p.err = err
	if len(axes) == 0 {
		p.View(0, 0, 0)
	}
	dims, from, count := p.In[0].Dims(), in(0), p.In[0].Len()
	for i, s := range axes {
		if words := len(s.Sources) + len(s.Weights); words > maxTable || count == 0 {
			p.decline("axis %d takes a table of %d words over %d elements, want at most %d over some", s.Axis, words, count, maxTable)
			return
		}
		count, dims[s.Axis] = count/s.In*s.Out, s.Out
		params := resampling{
			count: count, inner: divisor(strided.Dense(dims)[s.Axis]), out: divisor(s.Out), in: s.In, taps: s.Taps, weighted: s.Weights != nil,
			outside: op.Extrapolation, narrowX: i == 0 && narrow(p.In[0]),
		}
		to := out(0)
		if i < len(axes)-1 {
			to = p.scratch(count)
		} else {
			params.narrowY = narrow(p.Out[0])
		}
		p.launchItems(imageProgram, "resample", count, params, spans{from, p.table(samplingTable(s))}, spans{to})
		from = to
	}
}

func samplingTable(s *resample.Sampling) []uint32 {
	var words []uint32
	for first := 0; first < len(s.Sources); first += s.Taps {
		for _, source := range s.Sources[first:][:s.Taps] {
			words = append(words, uint32(source))
		}
		for tap := 0; s.Weights != nil && tap < s.Taps; tap++ {
			words = append(words, math.Float32bits(float32(s.Weights[first+tap])))
		}
	}
	for _, output := range s.Outside {
		words[output*len(words)/s.Out] = math.MaxUint32
	}
	return words
}
