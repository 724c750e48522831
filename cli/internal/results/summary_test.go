package results

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

func TestSummaries(t *testing.T) {
	for _, c := range []struct {
		value tensor.Value
		want  string
	}{
		{tensor.Vector[int64](1<<62+1, -2), "y: int64[2]\n  4611686018427387905 -2\n"},
		{tensor.Vector("a b", ""), "y: string[2]\n  \"a b\" \"\"\n"},
		{tensor.Vector[uint8](1, 2, 3, 45, 5, 6, 7, 8, 9, 1, 1), "y: uint8[11]\n  1 2 3 45 5 6 7 8 9 1 ...\n  min 1, mean 8, max 45 at index 3\n"},
		{tensor.New(tensor.Float32, 0, 4), "y: float32[0 4]\n"},
		{tensor.Optional{}, "y: empty optional\n"},
		{tensor.Sequence{Items: []tensor.Value{tensor.NewMap(map[int64]float32{7: 0.1})}}, "y: sequence of 1 map\n  0: map[int64]float32 of 1  {7:0.1}\n"},
	} {
		var got strings.Builder
		if err := WriteText(&got, []tenon.Port{{Name: "y"}}, tenon.Values{"y": c.value}, Ranker{}); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, got.String()); diff != "" {
			t.Error(diff)
		}
	}
}
