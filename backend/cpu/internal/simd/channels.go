package simd

// ScaleChannels sets pixels of y to those of x times factors, which has an element for each channel.
func ScaleChannels(y, x, factors []float32) {
	width := len(factors)
	if width == 0 {
		return
	}
	y = y[:len(x)]
	for lo, step := 0, max(maxSpan/width, 1)*width; lo < len(x); lo += step {
		scaleChannels(y[lo:], x[lo:], factors, min(step, len(x)-lo)/width)
	}
}

func scaleChannelsGo(y, x, factors []float32, pixels int) {
	for p := range pixels {
		for i, factor := range factors {
			y[p*len(factors)+i] = x[p*len(factors)+i] * factor
		}
	}
}
