package encoder

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/texttest"
	"github.com/tenon/tenon/text/tokenizer"
)

func TestGroups(t *testing.T) {
	tests := []struct {
		name    string
		lengths []int
		joining joining
		want    [][]int
	}{
		{"the longest comes first", []int{3, 9, 3}, never, [][]int{{1}, {0}, {2}}},
		{"equal lengths", []int{3, 4, 3}, equalLengths, [][]int{{1}, {0, 2}}},
		{"no more than 4 tokens of padding", []int{5, 10, 6, 9}, nearLengths, [][]int{{1, 3, 2}, {0}}},
		{"long texts run alone", []int{100, 100}, nearLengths, [][]int{{0}, {1}}},
		{"a run is of bounded size", []int{64, 64, 64, 64}, nearLengths, [][]int{{0, 1, 2}, {3}}},
		{"no row is all padding", []int{2, 0}, nearLengths, [][]int{{0}, {1}}},
	}
	for _, test := range tests {
		var texts []tokenizer.Encoding
		for _, length := range test.lengths {
			texts = append(texts, tokenizer.Encoding{IDs: make([]int64, length)})
		}
		if diff := cmp.Diff(test.want, groups(texts, test.joining)); diff != "" {
			t.Errorf("%s:\n%s", test.name, diff)
		}
	}
}

func TestNeighboursNeverChangeAResult(t *testing.T) {
	tests := []struct {
		name   string
		output func(n texttest.Network) string
		want   joining
	}{
		{"padding is masked", func(n texttest.Network) string { return n.Sum(n.States, n.Mask) }, nearLengths},
		{"the mask is ignored", func(n texttest.Network) string { return n.Sum(n.States, n.States) }, equalLengths},
		{"the range is that of the batch", func(n texttest.Network) string {
			codes := n.OpN(3, "DynamicQuantizeLinear", nil, n.States)[0]
			return n.Sum(n.Op("Cast", onnxtest.Attrs{"to": tensor.Float32}, codes), n.Mask)
		}, never},
	}
	texts := []string{"cat", "query", "cats sit", "dog", "", "dogs"}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			n := texttest.NewNetwork()
			f, err := folder.Open(n.Folder("y", test.output(n)).FS(), ".", "")
			if err != nil {
				t.Fatal(err)
			}
			e, err := Open(f, Settings{}, Task{Outputs: []Output{{Name: "y"}}})
			if err != nil {
				t.Fatal(err)
			}
			defer e.Model.Close()
			run := func(texts ...string) [][]float32 {
				outputs, err := Map(t.Context(), e, len(texts),
					func(i int) (tokenizer.Encoding, error) { return e.Tokenize(texts[i]) },
					func(_ int, _ tokenizer.Encoding, output []float32) ([]float32, error) { return output, nil })
				if err != nil {
					t.Fatal(err)
				}
				return outputs
			}
			for i, got := range run(texts...) {
				if alone := run(texts[i])[0]; !slices.Equal(got, alone) {
					t.Errorf("%q gives %v, and alone %v", texts[i], got, alone)
				}
			}
			if e.joining != test.want {
				t.Errorf("the way of joining is %d, want %d", e.joining, test.want)
			}
		})
	}
}
