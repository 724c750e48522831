package attention

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

type rotary struct {
	backend.In3[operator.RotaryEmbedding, float32, float32, float32, float32]
}

func (k rotary) Bind(op operator.RotaryEmbedding, n *backend.Node) (backend.Step, error) {
	l, angles := layoutOf(n.In[0], op.Heads), layoutOf(n.In[1], 1)
	if angles.batches == 1 {
		angles.batchStride = 0
	}
	if angles.length == 1 {
		angles.stride = 0
	}
	turned := cmp.Or(op.Size, l.size)
	n.InPlace(0, 0)
	return backend.Split(l.batches*l.length, float64(l.heads*(8+l.size/4)), func(f *backend.Frame, _, lo, hi int) {
		input, cosines, sines, output := k.Args(f)
		for token := lo; token < hi; token++ {
			batch, at := token/l.length, token%l.length
			cos, sin := angles.row(cosines, batch, 0, at), angles.row(sines, batch, 0, at)
			for head := range l.heads {
				x, y := l.row(input, batch, head, at), l.row(output, batch, head, at)
				if op.Interleaved {
					rotateNeighbours(y, x[:turned], cos, sin)
				} else {
					simd.Rotate(y, x[:turned], cos, sin, len(cos)-turned/2)
				}
				copy(y[turned:], x[turned:])
			}
		}
	}), nil
}

func rotateNeighbours(y, x, cos, sin []float32) {
	shift := len(x)/len(cos) - 1 // 1 if a pair shares its angle
	for i := 0; i < len(x); i += 2 {
		a, b, first, second := x[i], x[i+1], i>>shift, (i+1)>>shift
		y[i], y[i+1] = a*cos[first]-b*sin[first], b*cos[second]+a*sin[second]
	}
}
