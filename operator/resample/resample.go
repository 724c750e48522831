// Package resample works out which inputs make each output of a Resize, for every backend.
package resample

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/operator"
)

// maxSamples bounds the table of one axis.
const maxSamples = 1 << 26

// Sampling says which inputs along one axis make each output.
type Sampling struct {
	Axis, In, Out int
	// The scale is a fraction, so that a place midway between two pixels is found exactly.
	scaledTo, scaledFrom float64
	statedScale          bool
	start, end           float64 // of the region of interest

	Taps    int
	Sources []int32   // Taps for each output
	Weights []float64 // the same, or nil for the nearest
	Outside []int     // outputs that take the extrapolation value
}

// Axes returns the axes that change, in order.
func Axes(op operator.Resize, in []operator.Info, out operator.Info) ([]*Sampling, error) {
	from, to, roi, scales, sizes := in[0].Dims(), out.Dims(), in[1], in[2], in[3]
	count := max(scales.Len(), sizes.Len())
	all := make([]*Sampling, count)
	for i := range all {
		axis := i
		if len(op.Axes) > 0 {
			axis = (op.Axes[i] + len(from)) % len(from)
		}
		s := &Sampling{Axis: axis, In: from[axis], Out: to[axis], scaledTo: 1, scaledFrom: 1, end: 1}
		s.statedScale = scales.Len() > 0
		if s.statedScale {
			s.scaledTo = scales.Const.Floats()[i]
		} else {
			s.scaledTo, s.scaledFrom = float64(sizes.Const.Ints()[i]), float64(s.In)
		}
		if op.Coordinates == "tf_crop_and_resize" {
			region := roi.Const.Floats()
			if len(region) != 2*count {
				return nil, fmt.Errorf("roi is %v, want numbers", roi)
			}
			s.start, s.end = region[i], region[count+i]
		}
		all[i] = s
	}
	if sizes.Len() > 0 && op.Aspect != "" && op.Aspect != "stretch" {
		shareScale(all, op.Aspect == "not_larger")
	}
	all = slices.DeleteFunc(all, func(s *Sampling) bool { return s.In == s.Out && s.scale() == 1 && s.start == 0 && s.end == 1 })
	slices.SortFunc(all, func(a, b *Sampling) int { return a.Axis - b.Axis })
	for _, s := range all {
		if err := s.tabulate(op); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func shareScale(all []*Sampling, least bool) {
	chosen := all[0]
	for _, s := range all {
		if (s.scale() < chosen.scale()) == least {
			chosen = s
		}
	}
	for _, s := range all {
		s.scaledTo, s.scaledFrom = chosen.scaledTo, chosen.scaledFrom
	}
}

func (s *Sampling) scale() float64 { return s.scaledTo / s.scaledFrom }

// place returns where an output lies in the input.
func (s *Sampling) place(coordinates string, output int) float64 {
	x, in, last := float64(output), float64(s.In), float64(s.In-1)
	width := in * s.scaledTo / s.scaledFrom // of the output, before it was rounded
	unscale := func(x float64) float64 {
		if s.statedScale { // it is a float32, in which 3 / 0.6 is 5
			return float64(float32(x / s.scaledTo))
		}
		return x * s.scaledFrom / s.scaledTo
	}
	switch coordinates {
	case "asymmetric":
		return unscale(x)
	case "tf_half_pixel_for_nn":
		return unscale(x + 0.5)
	case "half_pixel_symmetric":
		return in/2*(1-float64(s.Out)/width) + unscale(x+0.5) - 0.5
	case "align_corners":
		if s.Out == 1 {
			return 0
		}
		return x * last / (width - 1)
	case "tf_crop_and_resize":
		if s.Out == 1 {
			return (s.start + s.end) / 2 * last
		}
		return s.start*last + x*(s.end-s.start)*last/(width-1)
	case "pytorch_half_pixel":
		if s.Out == 1 {
			return 0
		}
	}
	return unscale(x+0.5) - 0.5
}

func (s *Sampling) tabulate(op operator.Resize) error {
	reach, squeeze := 0.0, 1.0
	if op.Antialias {
		squeeze = min(s.scale(), 1)
	}
	switch op.Mode {
	case "linear":
		reach = math.Ceil(1 / squeeze)
	case "cubic":
		reach = math.Ceil(2 / squeeze)
	}
	if samples := max(2*reach, 1) * float64(s.Out); samples > maxSamples || s.In > math.MaxInt32 {
		return fmt.Errorf("axis %d takes %.0f samples of %d inputs, want at most %d of %d", s.Axis, samples, s.In, maxSamples, math.MaxInt32)
	}
	s.Taps = max(2*int(reach), 1)
	s.Sources = make([]int32, 0, s.Taps*s.Out)
	for output := range s.Out {
		place := s.place(op.Coordinates, output)
		if inside := place >= 0 && place <= float64(s.In-1); !inside && op.Coordinates == "tf_crop_and_resize" {
			s.Outside, place = append(s.Outside, output), 0
		}
		if reach == 0 {
			s.addSource(s.round(op.Rounding, place))
		} else {
			s.addFilter(op, place, squeeze)
		}
	}
	return nil
}

func (s *Sampling) addSource(at float64) {
	s.Sources = append(s.Sources, int32(min(max(at, 0), float64(s.In-1))))
}

func (s *Sampling) round(rounding string, place float64) float64 {
	switch {
	case rounding == "ceil" || rounding == "by_scale" && s.scale() < 1:
		return math.Ceil(place)
	case rounding == "floor" || rounding == "by_scale":
		return math.Floor(place)
	case rounding == "round_prefer_ceil":
		return math.Floor(place + 0.5)
	}
	return math.Ceil(place - 0.5)
}

// addFilter adds the taps around a place. Those beyond an edge repeat it, or are left out.
func (s *Sampling) addFilter(op operator.Resize, place, squeeze float64) {
	var sum float64
	for tap := range s.Taps {
		at := math.Floor(place) + float64(tap+1-s.Taps/2)
		distance := math.Abs(at-place) * squeeze
		weight := max(1-distance, 0)
		if op.Mode == "cubic" {
			weight = cubic(distance, float64(op.CubicA))
		}
		if op.ExcludeOutside && (at < 0 || at >= float64(s.In)) {
			weight = 0
		}
		s.addSource(at)
		s.Weights, sum = append(s.Weights, weight), sum+weight
	}
	for i := len(s.Weights) - s.Taps; i < len(s.Weights); i++ {
		s.Weights[i] /= sum
	}
}

// cubic is Keys' interpolation kernel.
func cubic(x, a float64) float64 {
	switch {
	case x <= 1:
		return ((a+2)*x-(a+3))*x*x + 1
	case x < 2:
		return a * (((x-5)*x+8)*x - 4)
	}
	return 0
}
