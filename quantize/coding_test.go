package quantize

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/tensor"
)

func TestCodes(t *testing.T) {
	for _, c := range []struct {
		name    string
		format  format
		weights []float32
		scale   float32
		codes   []int8
	}{
		{"int4 gives -8 to a negative peak", asBlocks4, []float32{-4, 0.5, 3.5, 0}, 0.5, []int8{-8, 1, 7, 0}},
		{"and to a positive one", asBlocks4, []float32{4, 0.5, -3.5, 0}, -0.5, []int8{-8, -1, 7, 0}},
		{"unless both ends are needed", asBlocks4, []float32{-7, 7, 1, 3}, 1, []int8{-7, 7, 1, 3}},
		{"a layer has 7 bits", asDynamic, []float32{-16, 0.25, 15.75, 0}, 0.25, []int8{-64, 1, 63, 0}},
		{"a table has 8", asRows, []float32{127, -0.6, 2.4, 0}, 1, []int8{127, -1, 2, 0}},
	} {
		e := newWeight("w", tensor.Of(c.weights, 4, 1), 1).encode(c.format, product, Options{BlockSize: 32})
		var codes []int8
		for _, code := range e.codes.Bytes() {
			codes = append(codes, int8(code))
		}
		if scale := float32(e.scales.Floats()[0]); scale != c.scale || !slices.Equal(codes, c.codes) {
			t.Errorf("%s: got %v times %v, want %v times %v", c.name, scale, codes, c.scale, c.codes)
		}
	}
}

func TestCalibratedRanges(t *testing.T) {
	for _, c := range []struct {
		name    string
		numbers []float32
		want    coding
	}{
		{"the range holds 0", []float32{100, 255}, coding{1, 0}},
		{"both signs", []float32{-27.5, 100}, coding{0.5, 55}},
		{"what is not finite is left out", []float32{float32(math.NaN()), float32(math.Inf(1)), -510}, coding{2, 255}},
		{"zeros", []float32{0, 0}, coding{1, 0}},
	} {
		var h histogram
		h.add(tensor.Vector(c.numbers...))
		if diff := cmp.Diff(c.want, h.coding(), cmp.AllowUnexported(coding{})); diff != "" {
			t.Errorf("%s: -want +got:\n%s", c.name, diff)
		}
	}
}

// With n numbers and one outlier at 255, the error n*(high/255)²/12 + (255-high)² is least at 255/(1 + n/12/255²).
func TestARareOutlierIsClipped(t *testing.T) {
	var h histogram
	h.add(tensor.Vector(append(slices.Repeat([]float32{1}, 12*255*255), 255)...))
	if scale := h.coding().scale; scale < 0.49 || scale > 0.51 {
		t.Errorf("the scale is %v, want 0.5", scale)
	}
}
