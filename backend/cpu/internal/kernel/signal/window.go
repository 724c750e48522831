package signal

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

func cosineWindow(op operator.CosineWindow, f *backend.Frame) error {
	y := backend.Out[float64](f, 0)
	period := float64(len(y))
	if !op.Periodic {
		period--
	}
	for n := range y {
		phase := 0.5 // a lone point of a symmetric window is its peak
		if period > 0 {
			phase = float64(n) / period
		}
		y[n] = 0
		for k, term := range op.Terms {
			y[n] += term * math.Cos(2*math.Pi*float64(k)*phase)
		}
	}
	return nil
}

// melWeightMatrix places the corners of its triangles on whole bins, as ONNX's reference does.
func melWeightMatrix(_ operator.MelWeightMatrix, f *backend.Frame) error {
	y, bins, bands := backend.Out[float64](f, 0), f.OutDims(0)[0], f.OutDims(0)[1]
	length, rate := float64(backend.In[int64](f, 1)[0]), float64(backend.In[int64](f, 2)[0])
	low, high := backend.In[float64](f, 3)[0], backend.In[float64](f, 4)[0]
	mel := func(hertz float64) float64 { return 2595 * math.Log10(1+hertz/700) }
	binOf := func(corner int) float64 {
		m := mel(low) + float64(corner)*(mel(high)-mel(low))/float64(bands+2)
		return math.Floor((length + 1) * 700 * (math.Pow(10, m/2595) - 1) / rate)
	}
	if valid := rate > 0 && 0 <= low && low <= high && binOf(bands+1) <= float64(bins) && binOf(bands) < float64(bins); !valid {
		return fmt.Errorf("the edges are %v and %v Hz, want them in order from 0 to half the sample rate of %v", low, high, rate)
	}
	clear(y)
	for band := range bands {
		left, peak, right := int(binOf(band)), int(binOf(band+1)), int(binOf(band+2))
		for bin := left; bin < peak; bin++ {
			y[bin*bands+band] = float64(bin-left) / float64(peak-left)
		}
		y[peak*bands+band] = 1
		for bin := peak + 1; bin < right; bin++ {
			y[bin*bands+band] = float64(right-bin) / float64(right-peak)
		}
	}
	return nil
}
