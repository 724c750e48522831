package tensor

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unsafe"
)

func parseAll(to DType, mode CastMode, dst unsafe.Pointer, src []string) error {
	for i, text := range src {
		if !parse(to, mode, unsafe.Add(dst, i*to.Size()), strings.TrimSpace(text)) {
			return fmt.Errorf("cannot cast element %d, %.40q, to %v: it is not a number", i, text, to)
		}
	}
	return nil
}

func parse(to DType, mode CastMode, dst unsafe.Pointer, text string) bool {
	if to.IsInteger() {
		if x, err := strconv.ParseInt(text, 10, 64); err == nil {
			storeInts(dst, to, []int64{x})
			return true
		}
		if x, err := strconv.ParseUint(text, 10, 64); err == nil {
			storeInts(dst, to, []int64{int64(x)})
			return true
		}
	}
	width := 64
	if to == Float32 {
		width = 32
	}
	x, err := strconv.ParseFloat(text, width)
	if err != nil && !errors.Is(err, strconv.ErrRange) { // out of range is infinite
		return false
	}
	castReals(to, Float64, mode, dst, unsafe.Pointer(&x), 1)
	return true
}

func formatAll(dst []string, from DType, src unsafe.Pointer) {
	if from.IsFloat() {
		floats := make([]float64, len(dst))
		loadFloats(floats, from, src)
		for i, x := range floats {
			dst[i] = formatFloat(x, max(from.Bits(), 32))
		}
		return
	}
	ints := make([]int64, len(dst))
	loadInts(ints, from, src)
	for i, x := range ints {
		if from == Uint64 {
			dst[i] = strconv.FormatUint(uint64(x), 10)
		} else {
			dst[i] = strconv.FormatInt(x, 10)
		}
	}
}

// formatFloat gives the shortest text that reads back as x, with no exponent, as ONNX asks.
func formatFloat(x float64, width int) string {
	switch {
	case math.IsInf(x, 1):
		return "INF"
	case math.IsInf(x, -1):
		return "-INF"
	}
	return strconv.FormatFloat(x, 'f', -1, width)
}
