package sampling

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
	"github.com/tenon/tenon/tensor"
)

type col2Im[T tensor.Number | complex128] struct {
	backend.In1[operator.Col2Im, T, T]
}

func (k col2Im[T]) Bind(op operator.Col2Im, n *backend.Node) (backend.Step, error) {
	spec, image := window.Spec(op.Window), n.Out[0].Dims()[2:]
	block, _ := n.In[2].Ints()
	places := make([]int, len(image))
	for i := range places {
		count, err := spec.Positions(i, tensor.Fixed(image[i]), tensor.Fixed(block[i]), false, 1)
		if err != nil {
			return nil, err
		}
		places[i], _ = count.Int()
	}
	geometry, width := spec.Over(image, block, places), places[len(places)-1]
	pixels, positions, taps := geometry.Sizes()
	return backend.Split(n.Out[0].Len()/pixels, float64(pixels+positions*taps), func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		clear(y[lo*pixels : hi*pixels])
		pacer := pace.Of(f)
		for plane := lo; plane < hi; plane++ {
			for row := 0; row*width < positions; row++ {
				for run := range geometry.Runs(row) {
					pacer.Spend(10 + run.Hi - run.Lo)
					for i, v := range x[(plane*taps+run.Tap)*positions+row*width:][run.Lo:run.Hi] {
						y[plane*pixels+run.Source+i*run.Step] += v
					}
				}
			}
		}
	}), nil
}
