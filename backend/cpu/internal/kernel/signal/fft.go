package signal

import (
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/tenon/tenon/backend/cpu/internal/pace"
)

// maxRadix is the largest prime factor whose butterfly, of quadratic cost, beats Bluestein's three transforms.
const maxRadix = 31

// fft is the forward transform of one length.
type fft struct {
	length int
	// A length with only small factors is done in a pass for each.
	radices []int
	roots   []complex128 // e**(-2πik/length)
	// Any other is a convolution with a chirp (Bluestein), done by a longer transform.
	longer        *fft
	chirp, filter []complex128
}

// rootOfUnity returns e**(-2πik/n).
func rootOfUnity(k, n int) complex128 {
	sin, cos := math.Sincos(-2 * math.Pi * float64(k) / float64(n))
	return complex(cos, sin)
}

func rootsOfUnity(count, n int) []complex128 {
	roots := make([]complex128, count)
	for k := range roots {
		roots[k] = rootOfUnity(k, n)
	}
	return roots
}

func newFFT(length int) *fft {
	t, rest := &fft{length: length}, length
	for ; rest%4 == 0; rest /= 4 {
		t.radices = append(t.radices, 4)
	}
	for radix := 2; radix <= maxRadix; radix++ {
		for ; rest%radix == 0; rest /= radix {
			t.radices = append(t.radices, radix)
		}
	}
	if rest == 1 {
		t.roots = rootsOfUnity(length, length)
		return t
	}
	size := 1 << bits.Len(uint(2*length-2))
	t.longer, t.chirp, t.filter = newFFT(size), make([]complex128, length), make([]complex128, size)
	for k := range t.chirp {
		t.chirp[k] = rootOfUnity(int(int64(k)*int64(k)%int64(2*length)), 2*length)
		t.filter[k] = scale(cmplx.Conj(t.chirp[k]), 1/float64(size))
		t.filter[(size-k)%size] = t.filter[k]
	}
	t.longer.run(new(pace.Pacer), t.filter, make([]complex128, size))
	return t
}

func scale(z complex128, s float64) complex128 { return complex(real(z)*s, imag(z)*s) }

func timesMinusI(z complex128) complex128 { return complex(imag(z), -real(z)) }

// workLen returns the number of elements of work that run needs.
func (t *fft) workLen() int {
	if t.longer != nil {
		return 2 * t.longer.length
	}
	return t.length
}

// run transforms x in place.
func (t *fft) run(pacer *pace.Pacer, x, work []complex128) {
	if t.longer != nil {
		t.convolve(pacer, x, work[:t.longer.length], work[t.longer.length:])
		return
	}
	from, to, stride := x[:t.length], work[:t.length], 1
	for _, radix := range t.radices {
		pacer.Spend(t.length * radix)
		switch radix {
		case 2:
			t.pass2(to, from, stride)
		case 4:
			t.pass4(to, from, stride)
		default:
			t.passOdd(to, from, stride, radix)
		}
		from, to, stride = to, from, stride*radix
	}
	if len(t.radices)%2 == 1 {
		copy(x, from)
	}
}

// A pass splits each of stride interleaved transforms into radix shorter ones. It writes them
// interleaved in turn (Stockham's order), so that the result needs no sorting.
func (t *fft) pass2(y, x []complex128, stride int) {
	half := t.length / 2
	for at := 0; at < half; at += stride {
		w, out := t.roots[at], y[2*at:]
		for q := range stride {
			a, b := x[at+q], x[at+q+half]
			out[q], out[q+stride] = a+b, (a-b)*w
		}
	}
}

func (t *fft) pass4(y, x []complex128, stride int) {
	quarter := t.length / 4
	for at := 0; at < quarter; at += stride {
		w1, w2, w3, in, out := t.roots[at], t.roots[2*at], t.roots[3*at], x[at:], y[4*at:]
		for q := range stride {
			a, b, c, d := in[q], in[q+quarter], in[q+2*quarter], in[q+3*quarter]
			evenSum, evenGap, oddSum, oddGap := a+c, a-c, b+d, timesMinusI(b-d)
			out[q], out[q+stride] = evenSum+oddSum, (evenGap+oddGap)*w1
			out[q+2*stride], out[q+3*stride] = (evenSum-oddSum)*w2, (evenGap-oddGap)*w3
		}
	}
}

// passOdd pairs input j with input radix-j, whose roots are conjugate.
func (t *fft) passOdd(y, x []complex128, stride, radix int) {
	part := t.length / radix
	var sums, gaps [maxRadix/2 + 1]complex128
	for at := 0; at < part; at += stride {
		for q := range stride {
			in, out := x[at+q:], y[radix*at+q:]
			total := in[0]
			for j := 1; j <= radix/2; j++ {
				a, b := in[j*part], in[(radix-j)*part]
				sums[j], gaps[j], total = a+b, timesMinusI(b-a), total+a+b
			}
			out[0] = total
			for k := 1; k <= radix/2; k++ {
				even, odd, root := in[0], complex128(0), 0
				for j := 1; j <= radix/2; j++ {
					root += k * part
					if root >= t.length {
						root -= t.length
					}
					even, odd = even+scale(sums[j], real(t.roots[root])), odd+scale(gaps[j], imag(t.roots[root]))
				}
				out[k*stride], out[(radix-k)*stride] = (even+odd)*t.roots[k*at], (even-odd)*t.roots[(radix-k)*at]
			}
		}
	}
}

func (t *fft) convolve(pacer *pace.Pacer, x, padded, work []complex128) {
	for k, c := range t.chirp {
		padded[k] = x[k] * c
	}
	clear(padded[t.length:])
	t.longer.run(pacer, padded, work)
	for k, f := range t.filter {
		padded[k] = cmplx.Conj(padded[k] * f) // between conjugates, the forward transform is the inverse
	}
	t.longer.run(pacer, padded, work)
	for k, c := range t.chirp {
		x[k] = cmplx.Conj(padded[k]) * c
	}
}
