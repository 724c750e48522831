package rowwise_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// randomStep applies an operator to x and perhaps y, of rank 3, along any axis, that of the rows too.
func randomStep(r *rand.Rand, m model, x, y string) string {
	axis := int64(r.IntN(6) - 3)
	target := []string{m.ints(-1), m.ints(int64(1 << r.IntN(3))), []string{m.rows(), m.ints(2), m.ints(4)}[r.IntN(3)]}
	r.Shuffle(3, func(i, j int) { target[i], target[j] = target[j], target[i] })
	switch r.IntN(16) {
	case 0:
		return m.Op("Softmax", attrs{"axis": int(axis)}, x)
	case 1:
		return m.Op("CumSum", nil, x, m.Constant(tensor.Scalar(axis)))
	case 2:
		return m.Op("ReduceMax", nil, x, m.ints(axis))
	case 3:
		return m.Op("Slice", nil, x, m.ints(-1), m.ints(math.MinInt64), m.ints(axis), m.ints(-1))
	case 4:
		return m.Op("Pad", nil, x, m.ints(1, -1), "", m.ints(axis))
	case 5:
		return m.Op("Concat", attrs{"axis": int(axis)}, x, y)
	case 6:
		return m.Op("Add", nil, x, y)
	case 7:
		return m.Op("MatMul", nil, x, y)
	case 8:
		return m.Op("Mul", nil, x, m.weight(1+3*r.IntN(2), 1+3*r.IntN(2), 1+3*r.IntN(2)))
	case 9:
		return m.Op("Trilu", nil, x)
	case 10:
		return m.Op("Tile", nil, x, m.ints(1+r.Int64N(2), 1+r.Int64N(2), 1))
	case 11, 12, 13:
		return m.Op("Reshape", nil, x, m.dims(target...))
	}
	return m.permute(x, r.Perm(3)...)
}

func TestWhatIsProvenIsTrue(t *testing.T) {
	proven := 0
	for seed := range uint64(1200) {
		r, m := rand.New(rand.NewPCG(seed, 0)), model{Builder: onnxtest.New(21)}
		m.x = m.Input("x", tensor.Float32, "n", 4, 4)
		values := []string{m.x}
		for range 2 + r.IntN(4) {
			values = append(values, randomStep(r, m, values[len(values)-1], values[r.IntN(len(values))]))
		}
		m.Output("y", m.Op("Reshape", nil, values[len(values)-1], m.dims(m.rows(), m.ints(-1))))
		opened, err := tenon.OpenBytes(m.Bytes(), tenon.Batchable())
		if err != nil {
			continue
		}
		proven++
		if err := sameTogether(t.Context(), opened, waves); err != nil {
			t.Errorf("seed %d: %v\n%v", seed, err, m)
		}
		opened.Close()
	}
	if proven < 80 {
		t.Errorf("only %d graphs are proven, too few to test the proof", proven)
	}
}

func TestExportedModelsAreProven(t *testing.T) {
	for _, name := range []string{"real/sklearn_titanic", "real/xgboost_iris", "real/magika", "real/ppocr_cls", "zoo/lstm", "zoo/minilm", "zoo/minilm_dynamo"} {
		t.Run(name, func(t *testing.T) {
			c := cases.Case(filepath.Join(cases.Cache(), name))
			if _, err := os.Stat(c.Model()); err != nil {
				t.Skip("the model is not in the cache")
			}
			m, err := tenon.Open(c.Model(), tenon.Batchable())
			if err != nil {
				t.Fatal(err)
			}
			defer m.Close()
			in, err := c.Inputs(0, m.Inputs())
			if err != nil {
				t.Fatal(err)
			}
			first, second := tenon.Values{}, tenon.Values{}
			for name, value := range in {
				row := batch.Rows(value.(*tensor.Tensor), 0, 1)
				other := row.Clone()
				if data := other.Bytes(); other.Len() > 1 {
					clear(data[len(data)/other.Len()*(other.Len()/2):]) // which masks half of a text
				}
				first[name], second[name] = row, other
			}
			if err := sameTogether(t.Context(), m, []tenon.Values{first, second}); err != nil {
				t.Error(err)
			}
		})
	}
}
