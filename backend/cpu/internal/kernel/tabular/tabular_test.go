package tabular_test

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator/ml"
	"github.com/tenon/tenon/tensor"
)

func TestLiteralAnswers(t *testing.T) {
	f32, i64, text, values := testkit.F32, testkit.I64, testkit.Text, testkit.Values
	// Pairwise probabilities of 2/3, 6/7 and 3/4 agree with 0.6, 0.3 and 0.1.
	coupled := ml.OneVersusOne{VectorsPerClass: []int{1, 0, 0}, Coefficients: []float32{0, 0},
		Rho: []float32{0.6931472, 1.7917595, 1.0986123}, ProbA: []float32{-1, -1, -1}, ProbB: []float32{0, 0, 0}}
	testkit.Run(t, []testkit.Case{
		{Name: "entries in the order of their keys", Op: ml.MapEntries{}, In: values(tensor.Map{Keys: i64(3).Of(5, -1, 2), Values: text(3).Of("a", "b", "c")}),
			Want: values(i64(3).Of(-1, 2, 5), text(3).Of("b", "c", "a"))},
		{Name: "string keys", Op: ml.MapEntries{}, In: values(tensor.Map{Keys: text(2).Of("b", "a"), Values: f32(2).Of(1, 2)}),
			Want: values(text(2).Of("a", "b"), f32(2).Of(2, 1))},
		{Name: "a tensor is no map", Op: ml.MapEntries{}, In: values(f32(1).Of(1)), Err: "want a map"},
		{Name: "keys that a float64 cannot tell apart", Op: ml.Lookup{Keys: i64(2).Of(1<<60, 1<<60+1)}, In: values(i64(3).Of(1<<60, 1<<60+1, 0)),
			Want: values(i64(3).Of(0, 1, 2))},
		{Name: "keys of another dtype", Op: ml.Lookup{Keys: text(1).Of("a")}, In: values(i64(1).Of(0)), Err: "want string like the keys"},
		{Name: "distances far from the origin", Op: ml.SquaredDistance{}, In: values(f32(1, 2).Of(1e6, 1), f32(2, 2).Of(1e6+1, 1, 1e6, 4)),
			Want: values(f32(1, 2).Of(1, 9))},
		{Name: "each pair takes its own coefficients", In: values(f32(1, 3).Of(1, 10, 100)),
			Op:   ml.OneVersusOne{VectorsPerClass: []int{1, 1, 1}, Coefficients: []float32{1, -2, 3, 4, 5, 6}, Rho: []float32{0, 0, 0.5}},
			Want: values(i64(1).Of(1), f32(1, 3).Of(-19, 304, 650.5))},
		{Name: "coupling", Op: coupled, In: values(f32(1, 1).Of(0)), Want: values(i64(1).Of(0), f32(1, 3).Of(0.6, 0.3, 0.1)), Tolerance: 5e-3},
	})
}
