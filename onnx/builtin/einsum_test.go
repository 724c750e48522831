package builtin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

// knowledge is how much of an input's shape is known at load.
type knowledge int

const (
	allDims knowledge = iota
	onlyRank
	noRank
	knowledges
)

func runEinsum(t *testing.T, equation string, known []knowledge, shapes [][]int) (*tensor.Tensor, error) {
	b, feed, names := onnxtest.New(21), tenon.Values{}, []string(nil)
	for i, shape := range shapes {
		name, dims := fmt.Sprint("x", i), []any(nil)
		for axis, d := range shape {
			dims = append(dims, d)
			if known[i] != allDims {
				dims[axis] = fmt.Sprint(name, "_", axis)
			}
		}
		feed[b.Input(name, tensor.Float32, dims...)] = testkit.Random(uint64(i), shape...)
		if known[i] == noRank {
			target := b.Input(name+"_dims", tensor.Int64, name+"_rank")
			feed[target] = tensor.Vector(toInt64(shape)...)
			name = b.OpN(1, "Reshape", onnxtest.Attrs{"allowzero": 1}, name, target)[0]
		}
		names = append(names, name)
	}
	b.Output("y", b.OpN(1, "Einsum", onnxtest.Attrs{"equation": equation}, names...)[0])
	model, err := tenon.OpenBytes(b.Bytes())
	if err != nil {
		return nil, err
	}
	defer model.Close()
	out, err := model.Run(t.Context(), feed)
	y, _ := out["y"].(*tensor.Tensor)
	return y, err
}

func toInt64(values []int) (wide []int64) {
	for _, v := range values {
		wide = append(wide, int64(v))
	}
	return wide
}

func TestEinsumNeedsNoDimsAtLoad(t *testing.T) {
	for _, c := range []struct {
		equation string
		shapes   [][]int
		refused  bool
	}{
		{"ij,jk->ik", [][]int{{3, 5}, {1, 2}}, false},
		{"ij,jk->ik", [][]int{{3, 1}, {5, 2}}, false},
		{"ij,jk->ik", [][]int{{3, 0}, {1, 2}}, false},
		{"bijk,bjkl->bil", [][]int{{1, 2, 1, 4}, {2, 3, 1, 5}}, false},
		{"ijk,jkl->il", [][]int{{2, 3, 1}, {3, 4, 5}}, false},
		{"j,j,j", [][]int{{1}, {4}, {1}}, false},
		{"...c,cd->...d", [][]int{{2, 3, 4}, {4, 2}}, false},
		{"...c,cd->...d", [][]int{{4}, {4, 2}}, false},
		{"...c,cd->d...", [][]int{{0, 3, 4}, {4, 2}}, false},
		{"a...b,...bc", [][]int{{2, 3, 1, 4}, {5, 4, 2}}, false},
		{"a...b,c...b->c...a", [][]int{{2, 4}, {3, 2, 5, 4}}, false},
		{"i...,...->i", [][]int{{2, 1, 3}, {4, 1}}, false},
		{"...ii->...i", [][]int{{2, 3, 3}}, false},
		{"ij,jk->ik", [][]int{{3, 5}, {2, 2}}, true},
		{"...i,...i", [][]int{{2, 3, 4}, {3, 2, 4}}, true},
		{"ii->i", [][]int{{2, 3}}, true},
	} {
		want, _ := runEinsum(t, c.equation, make([]knowledge, len(c.shapes)), c.shapes)
		for mix := range knowledges * knowledges {
			known := []knowledge{mix % knowledges, mix / knowledges, mix % knowledges}
			got, err := runEinsum(t, c.equation, known, c.shapes)
			switch {
			case (err != nil) != c.refused || err != nil && strings.Contains(err.Error(), "panic"):
				t.Errorf("%s of %v, knowing %v: got error %v", c.equation, c.shapes, known, err)
			case err == nil && testkit.Diff(got, want, 1e-5) != "":
				t.Errorf("%s of %v, knowing %v: %s", c.equation, c.shapes, known, testkit.Diff(got, want, 1e-5))
			}
		}
	}
}
