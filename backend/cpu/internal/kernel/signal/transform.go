package signal

import (
	"math"
	"math/cmplx"
	"sync/atomic"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
)

// transform is an [fft] that takes a real signal of even length as a complex one of half the length.
type transform struct {
	*fft
	length int
	isReal bool
	twists []complex128 // if the length is halved, e**(-2πik/length)
}

// transformCache keeps a node's last transform, since a new batch size seldom brings a new length.
type transformCache struct{ last atomic.Pointer[transform] }

func (c *transformCache) get(n *backend.Node, length int, isReal bool) (*transform, error) {
	if t := c.last.Load(); t != nil && t.length == length && t.isReal == isReal {
		return t, nil
	}
	const mostBytesOfAPoint = 13 * 16 // Bluestein's tables, and the work of making them
	if err := n.CheckMemory("its tables", min(int64(length), 1<<50)*mostBytesOfAPoint); err != nil {
		return nil, err
	}
	t := &transform{length: length, isReal: isReal}
	if isReal && length%2 == 0 {
		t.fft, t.twists = newFFT(length/2), rootsOfUnity(length/4+1, length)
	} else {
		t.fft = newFFT(length)
	}
	c.last.Store(t)
	return t, nil
}

func (t *transform) scratchLen() int { return t.length + t.workLen() }

func (t *transform) nanoseconds() float64 {
	return 1.5 * float64(t.workLen()) * math.Log2(float64(2*t.length))
}

// forward transforms the signal with which scratch starts, in place.
func (t *transform) forward(pacer *pace.Pacer, scratch []complex128) {
	x, work := scratch[:t.length], scratch[t.length:]
	if t.twists == nil {
		t.run(pacer, x, work)
		return
	}
	half := t.length / 2
	for k := range half {
		x[k] = complex(real(x[2*k]), real(x[2*k+1]))
	}
	t.run(pacer, x, work)
	x[half] = x[0]
	for k, twist := range t.twists {
		a, b := x[k], cmplx.Conj(x[half-k])
		even, odd := scale(a+b, 0.5), scale(timesMinusI(a-b), 0.5)*twist
		x[k], x[half-k] = even+odd, cmplx.Conj(even-odd)
	}
	mirror(x)
}

// mirror fills the upper half of a real signal's spectrum from the lower.
func mirror(x []complex128) {
	for k := len(x)/2 + 1; k < len(x); k++ {
		x[k] = cmplx.Conj(x[len(x)-k])
	}
}

// inverse is to the inverse transform what forward is to the forward one.
func (t *transform) inverse(pacer *pace.Pacer, scratch []complex128) {
	x := scratch[:t.length]
	for k, z := range x {
		x[k] = scale(cmplx.Conj(z), 1/float64(t.length))
	}
	t.forward(pacer, scratch)
	for k, z := range x {
		x[k] = cmplx.Conj(z)
	}
}
