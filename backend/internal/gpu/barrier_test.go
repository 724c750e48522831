package gpu_test

import (
	"testing"

	"github.com/tenon/tenon/operator"
)

// TestBarriers takes about one group through each use of local memory, twice where it loops, so that it is quick under Oclgrind.
func TestBarriers(t *testing.T) {
	examples := []example{
		{name: "tiled product", op: operator.MatMul{}, in: inputs{random(17, 18), random(18, 9)}},
		{name: "thin product", op: operator.MatMul{}, in: inputs{random(2, 9), random(9, 5)}},
		{name: "patches", op: operator.Conv{}, in: inputs{random(1, 5, 3, 3), random(5, 5, 2, 2)}},
		{name: "tiled attention", op: operator.Attention{}, in: inputs{random(1, 1, 17, 4), random(1, 1, 65, 4), other(1, 1, 65, 4)}, outputs: []int{0}},
		{name: "thin attention", op: operator.Attention{}, in: inputs{random(1, 1, 1, 4), random(1, 1, 9, 4), other(1, 1, 9, 65)}, outputs: []int{0}},
		{name: "softmax", op: operator.Softmax{Axis: 1}, in: inputs{random(3, 129)}},
		{name: "norm", op: operator.LayerNorm{Axis: 1}, in: inputs{random(3, 600)}},
		{name: "columns", op: operator.ArgMax{}, in: inputs{random(70, 3)}},
		{name: "transpose", op: operator.Transpose{}, in: inputs{random(33, 31)}},
	}
	for i := range examples {
		examples[i].mixed = true // float16 meets the same barriers
	}
	check(t, examples, "gpu")
}
