package cases

import (
	"math"
	"testing"

	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

func TestLowPrecisionNetworksAreJudgedWhole(t *testing.T) {
	want := tensor.Vector(3.0, 4)
	for _, c := range []struct {
		name  Case
		last  float64
		agree bool
	}{
		{"net_int8", 4.29, true}, {"net_int8", 4.31, false}, {"net_int8", math.NaN(), false}, {"test_add_int8", 4.29, false},
	} {
		if err := valuediff.Compare(tensor.Vector(3, c.last), want, c.name.Tolerance()); (err == nil) != c.agree {
			t.Errorf("%s with %v for 4: got %v", c.name, c.last, err)
		}
	}
}
