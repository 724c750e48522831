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
		mulRowsGo(y[p*len(factors):], x[p*len(factors):][:len(factors)], factors)
	}
}

// RepeatChannels sets y to the elements of x, each so many times in a row. The two may not overlap.
func RepeatChannels(y, x []float32, times int) {
	lanes := level.Lanes()
	y = y[:len(x)*times]
	whole := 0
	if times <= maxRepeats {
		whole = len(x) &^ (lanes - 1)
	}
	for lo, hi := range spans(whole) {
		repeatChannels(y[lo*times:], x[lo:hi], repeatedLanes[times][:times*lanes], times)
	}
	repeatChannelsGo(y[whole*times:], x[whole:], nil, times)
}

const maxRepeats = 8

// repeatedLanes says which lane of a vector each lane of its repetition comes from.
var repeatedLanes = func() (lanes [maxRepeats + 1][16 * maxRepeats]int32) {
	for times := 1; times <= maxRepeats; times++ {
		for i := range 16 * times {
			lanes[times][i] = int32(i / times)
		}
	}
	return lanes
}()

func repeatChannelsGo(y, x []float32, _ []int32, times int) {
	fillRowsGo(y, times, x, 1, len(x), times)
}

// FlushSubnormals sets to 0 the elements whose magnitude is below 2**-126. Multiplying by one takes a hundred times as long.
func FlushSubnormals(x []float32) {
	for lo, hi := range spans(len(x)) {
		flushSubnormals(x[lo:hi])
	}
}

func flushSubnormalsGo(x []float32) {
	for i, v := range x {
		if v < 0x1p-126 && v > -0x1p-126 {
			x[i] = 0
		}
	}
}
