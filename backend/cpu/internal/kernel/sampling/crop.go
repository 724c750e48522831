package sampling

import (
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// cropSample returns where sample i of count lies along an axis of size pixels, and whether that is inside the image.
// The ends are computed directly, so that rounding cannot push a box that ends at the edge outside it.
func cropSample[T tensor.Float](from, to T, i, count, size int, nearest bool) (s sample[T], inside bool) {
	last := T(size - 1)
	var at T
	switch {
	case count == 1:
		at = (from + to) / 2 * last
	case i == 0:
		at = from * last
	case i == count-1:
		at = to * last
	default:
		step := (to - from) * last / T(count-1)
		at = T(from*last) + T(T(i)*step) //nolint:unconvert // the conversions keep the products from being fused
	}
	if !(at >= 0 && at <= last) {
		return s, false
	}
	if nearest {
		at = T(math.Round(float64(at)))
	}
	low := min(int(at), size-1)
	return sample[T]{low: low, high: min(int(math.Ceil(float64(at))), size-1), fraction: at - T(low)}, true
}

// blend reads only a where the fraction is 0, so that an infinity stays one.
func blend[T tensor.Float](a, b, fraction T) T {
	if fraction == 0 {
		return a
	}
	return a + (b-a)*fraction
}

type cropAndResize[T tensor.Float] struct {
	backend.In3[operator.CropAndResize, T, T, int64, T]
}

func (k cropAndResize[T]) Bind(op operator.CropAndResize, n *backend.Node) (backend.Step, error) {
	dims, out := n.In[0].Dims(), n.Out[0].Dims()
	channels, height, width, rows, cols := dims[1], dims[2], dims[3], out[2], out[3]
	crop := backend.Split(out[0]*rows, float64(8*channels*cols), func(f *backend.Frame, _, lo, hi int) {
		x, boxes, images, y := k.Args(f)
		pacer := pace.Of(f)
		for task := lo; task < hi; task++ {
			box, row := task/rows, task%rows
			corners, image := boxes[4*box:], x[int(images[box])*channels*height*width:]
			down, rowInside := cropSample(corners[0], corners[2], row, rows, height, op.Nearest)
			for col := range cols {
				pacer.Spend(10 + 4*channels)
				across, colInside := cropSample(corners[1], corners[3], col, cols, width, op.Nearest)
				for c := range channels {
					value := T(op.Extrapolation)
					if rowInside && colInside {
						above, below := image[(c*height+down.low)*width:], image[(c*height+down.high)*width:]
						top := blend(above[across.low], above[across.high], across.fraction)
						value = blend(top, blend(below[across.low], below[across.high], across.fraction), down.fraction)
					}
					y[((box*channels+c)*rows+row)*cols+col] = value
				}
			}
		}
	})
	return func(f *backend.Frame) error {
		_, _, images, _ := k.Args(f)
		for _, image := range images {
			if err := checkRegion[T](float64(image), dims[0], nil, 1); err != nil {
				return err
			}
		}
		return crop(f)
	}, nil
}
