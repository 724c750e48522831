package tenonbeam

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

func TestEveryKindOfValueIsCoded(t *testing.T) {
	want := Failure{Reason: "why", Inputs: tenon.Values{
		"matrix": tensor.Of([]float64{1, 2, 3, 4, 5, 6}, 2, 3),
		"scalar": tensor.Scalar("é\xff"),
		"empty":  tensor.New(tensor.String, 3, 0),
		"maps":   tensor.Sequence{Items: []tensor.Value{tensor.NewMap(map[int64]float32{7: 0.5})}},
		"list":   tensor.Sequence{DType: tensor.Bool, Items: []tensor.Value{tensor.Vector(true)}},
		"some":   tensor.Optional{Value: tensor.Vector[int8](-1)},
		"none":   tensor.Optional{},
		"nil":    nil,
	}}
	data := encodeFailure(want)
	got, err := decodeFailure(data)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for n := range data {
		if _, err := decodeFailure(data[:n]); err == nil {
			t.Errorf("the first %d of %d bytes give no error", n, len(data))
		}
	}
}
