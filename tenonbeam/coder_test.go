package tenonbeam

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/embed"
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

// A streaming job's saved state may hold these bytes.
func TestStoredRowsStillDecode(t *testing.T) {
	const stored = "\x03why\x04" +
		"\x01a" + "\x01\x01\x02\x01\x01\x04\x00\x00\x80\x3f" +
		"\x01b" + "\x02\x00\x01" + "\x03" + "\x01\x08\x01\x01\x01\x01k" + "\x01\x03\x01\x01\x01\xff" +
		"\x01c" + "\x04\x00" +
		"\x01d" + "\x05\x03bad"
	want := Failure{Reason: "why", Inputs: tenon.Values{
		"a": tensor.Of([]float32{1}, 1, 1),
		"b": tensor.Sequence{Items: []tensor.Value{tensor.Map{Keys: tensor.Vector("k"), Values: tensor.Vector[int8](-1)}}},
		"c": tensor.Optional{},
		"d": fault{reason: "bad"},
	}}
	got, err := decodeFailure([]byte(stored))
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(fault{})); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestStoredEmbeddingsStillDecode(t *testing.T) {
	const stored = "\x08\x02" + "\x01\x01\x01\x02\x08\x00\x00\x80\x3f\x00\x00\x00\xc0"
	want := embed.Result{Vector: []float32{1, -2}, Length: embed.Length{Tokens: 8, Dropped: 2}}
	got, err := decodeResult([]byte(stored))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for n := range stored {
		if _, err := decodeResult([]byte(stored[:n])); err == nil {
			t.Errorf("the first %d of %d bytes give no error", n, len(stored))
		}
	}
}
