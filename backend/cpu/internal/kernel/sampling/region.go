package sampling

import (
	"fmt"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// maxCoordinate bounds regions, in pixels, to where a float32 still tells one from the next.
const maxCoordinate = 1 << 24

func checkRegion[T tensor.Float](image float64, batch int, corners []T, scale float32) error {
	if !(image >= 0 && image < float64(batch)) {
		return fmt.Errorf("a region is in image %v, want one of the batch of %d", image, batch)
	}
	for _, at := range corners {
		if !(math.Abs(float64(at*T(scale))) <= maxCoordinate) {
			return fmt.Errorf("a region is %v at scale %v, want it within %d pixels", corners, scale, maxCoordinate)
		}
	}
	return nil
}

// side is how the samples of a region's bins lie along one axis of the image.
type side[T tensor.Float] struct {
	start, bin    T
	samples, size int
}

func newSide[T tensor.Float](op operator.RoiAlign, from, to T, bins, size int) side[T] {
	from, to = from*T(op.Scale), to*T(op.Scale)
	length := max(to-from, 1)
	if op.HalfPixel {
		from, to = from-0.5, to-0.5
		length = to - from
	}
	s := side[T]{from, length / T(bins), op.Samples, size}
	if s.samples == 0 {
		s.samples = max(int(math.Ceil(float64(s.bin))), 0)
	}
	return s
}

// sample lies between two pixels of an axis.
type sample[T tensor.Float] struct {
	low, high int
	fraction  T
}

// within appends the samples of a bin that touch the image.
func (s side[T]) within(samples []sample[T], bin int) []sample[T] {
	start, first, end := s.start+T(bin)*s.bin, 0, s.samples
	if gap := float64(s.bin) / float64(s.samples); gap > 0.5 {
		// A region may dwarf the image: skip what is certain to miss it.
		first = max(int((-2-float64(start))/gap)-1, 0)
		end = min(int((float64(s.size+1)-float64(start))/gap)+1, end)
	}
	for i := first; i < end; i++ {
		if at := start + (T(i)+0.5)*s.bin/T(s.samples); at >= -1 && at <= T(s.size) {
			at = min(max(at, 0), T(s.size-1))
			low := min(int(at), s.size-1)
			samples = append(samples, sample[T]{low, min(low+1, s.size-1), at - T(low)})
		}
	}
	return samples
}

type roiAlign[T tensor.Float] struct {
	backend.In3[operator.RoiAlign, T, T, int64, T]
}

func (k roiAlign[T]) Bind(op operator.RoiAlign, n *backend.Node) (backend.Step, error) {
	dims, bins := n.In[0].Dims(), op.Height*op.Width
	channels, height, width := dims[1], dims[2], dims[3]
	pool := backend.Split(n.In[2].Len(), float64(10*channels*bins), func(f *backend.Frame, _, lo, hi int) {
		x, regions, images, y := k.Args(f)
		rows, cols := make([]sample[T], 0, 64), make([]sample[T], 0, 64)
		pacer := pace.Of(f)
		for region := lo; region < hi; region++ {
			corners := regions[4*region:]
			down, across := newSide(op, corners[1], corners[3], op.Height, height), newSide(op, corners[0], corners[2], op.Width, width)
			image := x[int(images[region])*channels*height*width:]
			for bin := range bins {
				rows, cols = down.within(rows[:0], bin/op.Width), across.within(cols[:0], bin%op.Width)
				missed := len(rows) < down.samples || len(cols) < across.samples
				for c := range channels {
					pacer.Spend(10 + 4*len(rows)*len(cols))
					plane, out := image[c*height*width:], &y[(region*channels+c)*bins+bin]
					if op.Max {
						*out = largestWeighted(plane, width, rows, cols, missed)
					} else {
						*out = sumOfSamples(plane, width, rows, cols) / max(T(down.samples)*T(across.samples), 1)
					}
				}
			}
		}
	})
	return func(f *backend.Frame) error {
		_, regions, images, _ := k.Args(f)
		for i, image := range images {
			if err := checkRegion(float64(image), dims[0], regions[4*i:][:4], op.Scale); err != nil {
				return err
			}
		}
		return pool(f)
	}, nil
}

func sumOfSamples[T tensor.Float](plane []T, width int, rows, cols []sample[T]) (sum T) {
	for _, r := range rows {
		above, below := plane[r.low*width:], plane[r.high*width:]
		for _, c := range cols {
			top := (1-c.fraction)*above[c.low] + c.fraction*above[c.high]
			bottom := (1-c.fraction)*below[c.low] + c.fraction*below[c.high]
			sum += (1-r.fraction)*top + r.fraction*bottom
		}
	}
	return sum
}

// largestWeighted counts a sample that missed the image as 0.
func largestWeighted[T tensor.Float](plane []T, width int, rows, cols []sample[T], missed bool) (largest T) {
	if !missed && len(rows) > 0 && len(cols) > 0 {
		largest = T(math.Inf(-1))
	}
	for _, r := range rows {
		above, below := plane[r.low*width:], plane[r.high*width:]
		for _, c := range cols {
			top := max((1-c.fraction)*above[c.low], c.fraction*above[c.high])
			bottom := max((1-c.fraction)*below[c.low], c.fraction*below[c.high])
			largest = max(largest, (1-r.fraction)*top, r.fraction*bottom)
		}
	}
	return largest
}

type maxRoiPool[T tensor.Float] struct {
	backend.In2[operator.MaxRoiPool, T, T, T]
}

func (k maxRoiPool[T]) Bind(op operator.MaxRoiPool, n *backend.Node) (backend.Step, error) {
	dims, count, bins := n.In[0].Dims(), n.Out[0].Dims()[0], op.Height*op.Width
	channels, height, width := dims[1], dims[2], dims[3]
	pool := backend.Split(count*channels, float64(30*bins), func(f *backend.Frame, _, lo, hi int) {
		x, regions, y := k.Args(f)
		pacer := pace.Of(f)
		for item := lo; item < hi; item++ {
			region := regions[item/channels*5:]
			plane := x[(int(region[0])*channels+item%channels)*height*width:]
			for bin := range bins {
				top, bottom := binPixels(region[2]*T(op.Scale), region[4]*T(op.Scale), bin/op.Width, op.Height, height)
				left, right := binPixels(region[1]*T(op.Scale), region[3]*T(op.Scale), bin%op.Width, op.Width, width)
				var largest T
				if top < bottom && left < right {
					pacer.Spend((bottom - top) * (right - left))
					largest = T(math.Inf(-1))
					for row := top; row < bottom; row++ {
						largest = max(largest, slices.Max(plane[row*width:][left:right]))
					}
				}
				y[item*bins+bin] = largest
			}
		}
	})
	return func(f *backend.Frame) error {
		_, regions, _ := k.Args(f)
		for region := range slices.Chunk(regions, 5) {
			if err := checkRegion(float64(region[0]), dims[0], region[1:], op.Scale); err != nil {
				return err
			}
		}
		return pool(f)
	}, nil
}

// binPixels returns the pixels of an axis that one bin of a region covers. The region includes both its ends.
func binPixels[T tensor.Float](from, to T, bin, bins, size int) (lo, hi int) {
	first, last := int(math.Round(float64(from))), int(math.Round(float64(to)))
	length := T(max(last-first+1, 1)) / T(bins)
	lo, hi = first+int(T(bin)*length), first+int(math.Ceil(float64(T(bin+1)*length)))
	return min(max(lo, 0), size), min(max(hi, 0), size)
}
