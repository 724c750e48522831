package sampling

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// neighbours is the pixels along one axis that an interpolation reads, and their weights.
type neighbours struct {
	count   int
	pixels  [4]int
	weights [4]float64
}

// neighboursOf counts the pixels along one axis that each mode reads.
var neighboursOf = [...]int{operator.SampleLinear: 2, operator.SampleNearest: 1, operator.SampleCubic: 4}

// find sets n for a coordinate, in pixels, on an axis of the given size.
func (n *neighbours) find(op operator.GridSample, at float64, size int) {
	n.count = 0
	if op.Mode == operator.SampleNearest {
		at = math.RoundToEven(at)
	}
	if op.Outside == operator.PadEdge {
		// A cubic still feels the image a pixel beyond its edge.
		at = min(max(at, -1), float64(size))
	} else {
		at = inside(op, at, size)
	}
	if !(at > -2 && at < float64(size+1)) {
		return
	}
	floor := math.Floor(at)
	first, t := int(floor), at-floor
	weights := [4]float64{1 - t, t}
	if op.Mode == operator.SampleCubic {
		first--
		weights = [4]float64{cubicFar(1 + t), cubicNear(t), cubicNear(1 - t), cubicFar(2 - t)}
	}
	for i, weight := range weights[:neighboursOf[op.Mode]] {
		pixel := first + i
		if pixel < 0 || pixel >= size {
			if op.Outside == operator.PadConstant {
				continue
			}
			pixel = int(inside(op, float64(pixel), size))
		}
		n.pixels[n.count], n.weights[n.count] = pixel, weight
		n.count++
	}
}

// inside brings a coordinate that lies beyond the image back, unless zeros are there.
func inside(op operator.GridSample, at float64, size int) float64 {
	low, high := -0.5, float64(size)-0.5
	if op.AlignCorners {
		low, high = 0, float64(size-1)
	}
	switch {
	case op.Outside == operator.PadConstant || at >= low && at <= high:
		return at
	case op.Outside == operator.PadEdge || low == high:
		return min(max(at, 0), float64(size-1))
	}
	return high - math.Abs(math.Mod(math.Abs(at-low), 2*(high-low))-(high-low))
}

// The two pieces of Keys's cubic, by distance.
const cubicSlope = -0.75

func cubicNear(d float64) float64 { return ((cubicSlope+2)*d-(cubicSlope+3))*d*d + 1 }
func cubicFar(d float64) float64  { return (((d-5)*d+8)*d - 4) * cubicSlope }

// stencils holds, for a run of points, the pixels of a plane that each reads and
// their weights. They are worked out once and applied to every channel.
type stencils[T tensor.Float] struct {
	pixels  []int
	weights []T
	ends    []int // of each point's entries
}

// stencilScratch is each worker's room for [stencils].
type stencilScratch[T tensor.Float] struct {
	points       int // in a run
	pixels, ends backend.WorkerScratch[int]
	weights      backend.WorkerScratch[T]
}

func newStencilScratch[T tensor.Float](n *backend.Node, mode operator.SampleMode, axes int) stencilScratch[T] {
	const entries = 512
	each := int(math.Pow(float64(neighboursOf[mode]), float64(axes)))
	points := max(entries/each, 1)
	return stencilScratch[T]{points, backend.NewWorkerScratch[int](n, points*each), backend.NewWorkerScratch[int](n, points), backend.NewWorkerScratch[T](n, points*each)}
}

// empty returns a worker's stencils, with no points yet.
func (s stencilScratch[T]) empty(f *backend.Frame, worker int) stencils[T] {
	return stencils[T]{s.pixels.Of(f, worker)[:0], s.weights.Of(f, worker)[:0], s.ends.Of(f, worker)[:0]}
}

// begin adds a point, which [stencils.spread] then takes through each axis, outermost first.
func (s *stencils[T]) begin(weight T) {
	s.pixels, s.weights = append(s.pixels, 0), append(s.weights, weight)
	s.ends = append(s.ends, len(s.pixels))
}

// spread replaces each entry of the last point by one for each neighbour along the next axis.
func (s *stencils[T]) spread(n *neighbours, size int) {
	start, last := 0, len(s.ends)-1
	if last > 0 {
		start = s.ends[last-1]
	}
	count := len(s.pixels) - start
	end := start + count*n.count
	pixels, weights := s.pixels[start:max(end, start+count)], s.weights[start:max(end, start+count)]
	for from := count - 1; from >= 0; from-- {
		pixel, weight := pixels[from]*size, weights[from]
		for i := range n.count {
			pixels[from*n.count+i], weights[from*n.count+i] = pixel+n.pixels[i], weight*T(n.weights[i])
		}
	}
	s.pixels, s.weights, s.ends[last] = s.pixels[:end], s.weights[:end], end
}

// apply sets y to the plane's value at each point.
func (s *stencils[T]) apply(y, plane []T) {
	pixels, weights, at := s.pixels, s.weights[:len(s.pixels)], 0
	for point, end := range s.ends {
		var sum T
		for ; at < end; at++ {
			sum += weights[at] * plane[pixels[at]]
		}
		y[point] = sum
	}
}
