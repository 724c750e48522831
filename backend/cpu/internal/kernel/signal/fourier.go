package signal

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// load reads numbers of one or two parts that lie stride numbers apart.
func load[T tensor.Float](z []complex128, x []T, stride, parts int) {
	for k := range z {
		if at := k * stride * parts; parts == 1 {
			z[k] = complex(float64(x[at]), 0)
		} else {
			z[k] = complex(float64(x[at]), float64(x[at+1]))
		}
	}
}

// store undoes load.
func store[T tensor.Float](y []T, z []complex128, stride, parts int) {
	for k, v := range z {
		at := k * stride * parts
		y[at] = T(real(v))
		if parts == 2 {
			y[at+1] = T(imag(v))
		}
	}
}

type dft[T tensor.Float] struct {
	backend.In1[operator.DFT, T, T]
	cache *transformCache
}

func (k dft[T]) Load(operator.DFT, *backend.Node) (backend.Binder[operator.DFT], error) {
	k.cache = new(transformCache)
	return k, nil
}

func (k dft[T]) Bind(op operator.DFT, n *backend.Node) (backend.Step, error) {
	axis := -2
	if given, ok := n.In[2].Ints(); ok {
		axis = given[0]
	}
	_, inParts, _ := n.In[0].Around(-1)
	_, outParts, _ := n.Out[0].Around(-1)
	_, inCount, _ := n.In[0].Around(axis)
	outer, outCount, inner := n.Out[0].Around(axis)
	inner /= outParts
	length, halfSpectrum := outCount, op.OneSided && op.Inverse
	if op.OneSided && !op.Inverse {
		length = inCount
		if given, ok := n.In[1].Ints(); ok {
			length = given[0]
		}
	}
	t, err := k.cache.get(n, length, inParts == 1)
	if err != nil {
		return nil, err
	}
	read := min(inCount, length)
	scratch := backend.NewWorkerScratch[complex128](n, t.scratchLen())
	return backend.Split(outer*inner, t.nanoseconds(), func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		z, pacer := scratch.Of(f, worker), pace.Of(f)
		for i := lo; i < hi; i++ {
			block, offset := i/inner*inner, i%inner
			if read > 0 {
				load(z[:read], x[(block*inCount+offset)*inParts:], inner, inParts)
			}
			clear(z[read:length])
			if halfSpectrum {
				mirror(z[:length])
			}
			if op.Inverse {
				t.inverse(&pacer, z)
			} else {
				t.forward(&pacer, z)
			}
			store(y[(block*outCount+offset)*outParts:], z[:outCount], inner, outParts)
		}
	}), nil
}

type stft[T tensor.Float] struct {
	backend.In1[operator.STFT, T, T]
	cache *transformCache
}

func (k stft[T]) Load(operator.STFT, *backend.Node) (backend.Binder[operator.STFT], error) {
	k.cache = new(transformCache)
	return k, nil
}

func (k stft[T]) Bind(_ operator.STFT, n *backend.Node) (backend.Step, error) {
	batch, samples, parts := n.In[0].Around(1)
	frames, bins := n.Out[0].Dims()[1], n.Out[0].Dims()[2]
	step, _ := n.In[1].Ints()
	length := samples
	if given, ok := n.In[3].Ints(); ok {
		length = given[0]
	} else if n.In[2].Present() {
		length = n.In[2].Len()
	}
	t, err := k.cache.get(n, length, parts == 1)
	if err != nil {
		return nil, err
	}
	scratch := backend.NewWorkerScratch[complex128](n, t.scratchLen())
	return backend.Split(batch*frames, t.nanoseconds(), func(f *backend.Frame, worker, lo, hi int) {
		x, y := k.Args(f)
		window, z, pacer := backend.In[T](f, 2), scratch.Of(f, worker), pace.Of(f)
		for i := lo; i < hi; i++ {
			load(z[:length], x[(i/frames*samples+i%frames*step[0])*parts:], 1, parts)
			for j, w := range window {
				z[j] = scale(z[j], float64(w))
			}
			t.forward(&pacer, z)
			store(y[i*bins*2:], z[:bins], 1, 2)
		}
	}), nil
}
