package sampling

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type gridSample[T tensor.Float] struct {
	backend.In2[operator.GridSample, T, T, T]
}

func (k gridSample[T]) Bind(op operator.GridSample, n *backend.Node) (backend.Step, error) {
	batch, channels, pixels := n.In[0].Around(1)
	_, _, points := n.Out[0].Around(1)
	sizes := n.In[0].Dims()[2:]
	scratch := newStencilScratch[T](n, op.Mode, len(sizes))
	runs := (points + scratch.points - 1) / scratch.points
	return backend.Split(batch*runs, float64(min(points, scratch.points)*(30+4*channels)), func(f *backend.Frame, worker, lo, hi int) {
		x, grid, y := k.Args(f)
		var near neighbours
		for item := lo; item < hi; item++ {
			image, first, s := item/runs, item%runs*scratch.points, scratch.empty(f, worker)
			for point := first; point < min(first+scratch.points, points); point++ {
				coordinates := grid[(image*points+point)*len(sizes):]
				s.begin(1)
				for axis, size := range sizes {
					near.find(op, float64(inPixels(coordinates[len(sizes)-1-axis], size, op.AlignCorners)), size)
					s.spread(&near, size)
				}
			}
			for plane := image * channels; plane < (image+1)*channels; plane++ {
				s.apply(y[plane*points+first:], x[plane*pixels:][:pixels])
			}
		}
	}), nil
}

// inPixels converts a coordinate that runs from -1 to 1.
func inPixels[T tensor.Float](at T, size int, alignCorners bool) T {
	if alignCorners {
		return (at + 1) / 2 * T(size-1)
	}
	return (T((at+1)*T(size)) - 1) / 2 //nolint:unconvert // it forbids a fused multiply-add, which would break ties otherwise
}

// normalised is the inverse of [inPixels].
func normalised(pixel, size int, alignCorners bool) float64 {
	if alignCorners && size > 1 {
		return 2*float64(pixel)/float64(size-1) - 1
	}
	return float64(2*pixel+1)/float64(size) - 1
}

type affineGrid[T tensor.Float] struct {
	backend.In1[operator.AffineGrid, T, T]
}

func (k affineGrid[T]) Bind(op operator.AffineGrid, n *backend.Node) (backend.Step, error) {
	dims := n.Out[0].Dims()
	axes := len(dims) - 2
	rows, width, _ := n.Out[0].Around(axes)
	return backend.Split(rows, float64(4*width*axes), func(f *backend.Frame, _, lo, hi int) {
		theta, grid := k.Args(f)
		for row := lo; row < hi; row++ {
			for coordinate := range axes {
				// The matrix's columns go with the axes from the last to the first, and then with 1.
				weights := theta[(row/(rows/dims[0])*axes+coordinate)*(axes+1):]
				base := float64(weights[axes])
				for column, rest := 1, row; column < axes; column++ {
					size := dims[axes-column]
					base += float64(weights[column]) * normalised(rest%size, size, op.AlignCorners)
					rest /= size
				}
				for i := range width {
					grid[(row*width+i)*axes+coordinate] = T(base + float64(weights[0])*normalised(i, width, op.AlignCorners))
				}
			}
		}
	}), nil
}
