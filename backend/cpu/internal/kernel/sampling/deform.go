package sampling

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

// deformConv samples the taps of a run of output pixels into columns, and multiplies the weights by them.
type deformConv[T tensor.Float] struct {
	backend.Sig[operator.DeformConv, func(T, T, T, T, T) T]
}

// deformation is a bound [deformConv].
type deformation[T tensor.Float] struct {
	geometry                                window.Geometry
	channels, outputs, groups, offsetGroups int
	pixels, points, taps                    int // of an input plane, an output plane and the kernel
	run                                     int // points at a time
	stencils                                stencilScratch[T]
	columns, packed                         backend.WorkerScratch[T]
}

func (deformConv[T]) Bind(op operator.DeformConv, n *backend.Node) (backend.Step, error) {
	x, w, y := n.In[0].Dims(), n.In[1].Dims(), n.Out[0].Dims()
	d := &deformation[T]{
		geometry: window.Spec(op.Window).Over(x[2:], w[2:], y[2:]),
		channels: x[1], outputs: y[1], groups: cmp.Or(op.Group, 1), offsetGroups: cmp.Or(op.OffsetGroup, 1),
		stencils: newStencilScratch[T](n, operator.SampleLinear, len(x)-2),
	}
	d.pixels, d.points, d.taps = d.geometry.Sizes()
	d.run = min(d.stencils.points, 64)
	room := 0
	for _, width := range []int{d.run, cmp.Or(d.points%d.run, d.run)} {
		room = max(room, gemm.PackedLen[T](w[1]*d.taps, width))
	}
	d.columns, d.packed = backend.NewWorkerScratch[T](n, d.channels*d.taps*d.run), backend.NewWorkerScratch[T](n, room)
	runs := (d.points + d.run - 1) / d.run
	return backend.Split(x[0]*runs, float64(4*d.run*d.channels*d.taps), func(f *backend.Frame, worker, lo, hi int) {
		for item := lo; item < hi; item++ {
			image, first := item/runs, item%runs*d.run
			count := min(d.run, d.points-first)
			d.sample(f, worker, image, first, count)
			d.multiply(f, worker, image, first, count)
		}
	}), nil
}

// sample fills a row of count columns for each channel and tap.
func (d *deformation[T]) sample(f *backend.Frame, worker, image, first, count int) {
	x, offsets, mask, columns := backend.In[T](f, 0), backend.In[T](f, 2), backend.In[T](f, 4), d.columns.Of(f, worker)
	perGroup := d.channels / d.offsetGroups
	var near neighbours
	for row := range d.offsetGroups * d.taps {
		group, tap, plane := row/d.taps, row%d.taps, image*d.offsetGroups*d.taps+row
		s := d.stencils.empty(f, worker)
		for point := first; point < first+count; point++ {
			weight, points, taps := T(1), d.points, d.taps
			if mask != nil {
				weight = mask[plane*d.points+point]
			}
			s.begin(weight)
			for i, a := range d.geometry {
				points, taps = points/a.Out, taps/a.Kernel
				at := T(a.Source(point/points%a.Out, tap/taps%a.Kernel)) + offsets[(plane*len(d.geometry)+i)*d.points+point]
				near.find(operator.GridSample{}, float64(at), a.In)
				s.spread(&near, a.In)
			}
		}
		for c := group * perGroup; c < (group+1)*perGroup; c++ {
			s.apply(columns[(c*d.taps+tap)*count:], x[(image*d.channels+c)*d.pixels:][:d.pixels])
		}
	}
}

func (d *deformation[T]) multiply(f *backend.Frame, worker, image, first, count int) {
	weights, bias, y := backend.In[T](f, 1), backend.In[T](f, 3), backend.Out[T](f, 0)[image*d.outputs*d.points+first:]
	depth, outputs := d.channels/d.groups*d.taps, d.outputs/d.groups
	for group := range d.groups {
		columns := gemm.PackedIn(d.packed.Of(f, worker), depth, count)
		columns.Pack(d.columns.Of(f, worker)[group*depth*count:], count, 1)
		product := gemm.Product[T]{
			M: outputs, A: gemm.Rows[T]{Data: weights[group*outputs*depth:], Stride: depth}, B: columns,
			C: y[group*outputs*d.points:], CStride: d.points,
		}
		product.Run()
	}
	for output, shift := range bias {
		for i := range count {
			y[output*d.points+i] += shift
		}
	}
}
