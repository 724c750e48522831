package pooling

import (
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

type poolBackward[T tensor.Float] struct {
	backend.In1[operator.Operator, T, T]
}

// spreader takes the gradient of a pool's result back to its input. Windows overlap, so a task has a
// whole image, of a few channels. In ONNX's order each plane is an image of one channel.
type spreader[T tensor.Float] struct {
	window.Geometry
	channels, inPixels, outPixels, taps int
	rows                                backend.WorkerScratch[T]
}

// part is some channels of a row of the result, and of the image that it comes from.
type part[T tensor.Float] struct {
	x, dx, y, dy matrix.Rows[T]
	row, cols    int
	scratch      []T // two rows of the result
}

func (poolBackward[T]) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	x, y, last := n.In[0].Dims(), n.In[n.OutGradient(0)].Dims(), n.In[0].Rank()-1
	images, s := x[0]*x[1], &spreader[T]{channels: 1}
	if pixel, ok := op.(PixelPool); ok {
		op, images, s.channels, x, y = pixel.Pool, x[0], x[last], x[1:last], y[1:last]
	} else {
		x, y = x[2:], y[2:]
	}
	var spread func(part[T])
	over := func(w operator.Window) { s.Geometry = window.Spec(w).Over(x, w.Kernel, y) }
	switch op := op.(type) {
	case operator.MaxPool:
		over(op.Window)
		spread = s.toMaxima
	case operator.AveragePool:
		over(op.Window)
		spread = func(p part[T]) { s.evenly(p, op.CountPadding) }
	case operator.LpPool:
		over(op.Window)
		spread = func(p part[T]) { s.byPowers(p, float64(op.P)) }
	default:
		return bindGlobalBackward[T](op, n, images, s.channels), nil
	}
	s.inPixels, s.outPixels, s.taps = s.Sizes()
	const mostChannels = 64
	strips, width := ints.CeilDiv(s.channels, mostChannels), y[len(y)-1]
	s.rows = backend.NewWorkerScratch[T](n, 2*width*min(s.channels, mostChannels))
	return backend.Split(images*strips, float64(s.outPixels*s.taps)*4, func(f *backend.Frame, worker, lo, hi int) {
		for task := lo; task < hi; task++ {
			image, channel := task/strips, task%strips*mostChannels
			start := image*s.inPixels*s.channels + channel
			p := part[T]{dx: matrix.At(backend.Out[T](f, 0), start, s.channels), cols: min(mostChannels, s.channels-channel), scratch: s.rows.Of(f, worker)}
			if _, unread := op.(operator.AveragePool); !unread {
				p.x = matrix.At(backend.In[T](f, 0), start, s.channels)
			}
			matrix.Clear(p.dx, s.inPixels, p.cols)
			for p.row = 0; p.row*width < s.outPixels && !f.Cancelled(); p.row++ {
				at := (image*s.outPixels+p.row*width)*s.channels + channel
				p.y, p.dy = matrix.At(backend.Result[T](f, 0), at, s.channels), matrix.At(backend.OutGradient[T](f, 0), at, s.channels)
				spread(p)
			}
		}
	}), nil
}

// along returns the pixels of an image that a run reads.
func along[T tensor.Float](image matrix.Rows[T], run window.Run) matrix.Rows[T] {
	return matrix.At(image.Data, run.Source*image.Stride, run.Step*image.Stride)
}

// toMaxima gives each gradient to the first of its window's largest elements.
func (s *spreader[T]) toMaxima(p part[T]) {
	width := s.Geometry[len(s.Geometry)-1].Out
	peaks, prizes := matrix.At(p.scratch, 0, p.cols), matrix.At(p.scratch, width*p.cols, p.cols)
	broadcast.Fill(peaks.Data[:width*p.cols], T(math.Inf(-1)))
	matrix.Copy(prizes, p.dy, width, p.cols)
	for run := range s.Runs(p.row) {
		matrix.Max(peaks.From(run.Lo, 0), along(p.x, run), run.Hi-run.Lo, p.cols)
	}
	for run := range s.Runs(p.row) {
		matrix.Claim(along(p.dx, run), along(p.x, run), peaks.From(run.Lo, 0), prizes.From(run.Lo, 0), run.Hi-run.Lo, p.cols)
	}
}

func (s *spreader[T]) evenly(p part[T], countPadding bool) {
	count, last := linesCounted(s.Geometry, p.row, countPadding), s.Geometry[len(s.Geometry)-1]
	shares := matrix.At(p.scratch, 0, p.cols)
	for i := range last.Out {
		broadcast.Fill(shares.Row(i, p.cols), 1/T(max(count*last.Counted(i, countPadding), 1)))
	}
	for run := range s.Runs(p.row) {
		matrix.MulAdd(along(p.dx, run), p.dy.From(run.Lo, 0), shares.From(run.Lo, 0), run.Hi-run.Lo, p.cols)
	}
}

func (s *spreader[T]) byPowers(p part[T], order float64) {
	for run := range s.Runs(p.row) {
		for i := range run.Hi - run.Lo {
			x := along(p.x, run).Row(i, p.cols)
			dx := along(p.dx, run).Row(i, p.cols)
			y := p.y.Row(run.Lo+i, p.cols)
			for c, dy := range p.dy.Row(run.Lo+i, p.cols) {
				dx[c] += dy * normSlope(x[c], y[c], order)
			}
		}
	}
}

// normSlope returns the derivative of a norm by one of its elements, which is taken as 0 at 0.
func normSlope[T tensor.Float](x, norm T, order float64) T {
	if x == 0 || norm == 0 {
		return 0
	}
	return T(math.Copysign(math.Pow(math.Abs(float64(x/norm)), order-1), float64(x)))
}

// bindGlobalBackward serves images of several channels only for an average.
func bindGlobalBackward[T tensor.Float](op operator.Operator, n *backend.Node, images, channels int) backend.Step {
	size := n.In[0].Len() / images
	return backend.Split(images, float64(size), func(f *backend.Frame, _, lo, hi int) {
		for i := lo; i < hi; i++ {
			dx, dy := backend.Out[T](f, 0)[i*size:][:size], backend.OutGradient[T](f, 0)[i*channels:][:channels]
			switch op := op.(type) {
			case operator.GlobalMaxPool:
				clear(dx)
				if at := slices.Index(backend.In[T](f, 0)[i*size:][:size], backend.Result[T](f, 0)[i]); at >= 0 {
					dx[at] = dy[0]
				}
			case operator.GlobalLpPool:
				for at, x := range backend.In[T](f, 0)[i*size:][:size] {
					dx[at] = dy[0] * normSlope(x, backend.Result[T](f, 0)[i], float64(op.P))
				}
			default:
				floats.MulScalar(dx[:channels], dy, T(channels)/T(size))
				broadcast.Tile(dx, dx[:channels])
			}
		}
	})
}
