package onnx_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

var damages = flag.Int("damages", 6, "the ways in which each stored case is damaged")

// TestDamageIsAnError spoils one thing in each case of ONNX's suite. The model
// may then run or be refused, but not by way of a panic, even a recovered one.
func TestDamageIsAnError(t *testing.T) {
	found, err := cases.Find(filepath.Join(cases.Cache(), "onnx"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("ONNX's suite is absent; see docs/conformance.md")
	} else if err != nil {
		t.Fatal(err)
	}
	for index, c := range found {
		if strings.Contains(c.Name(), "_expanded") {
			continue // these repeat the simple operators
		}
		t.Run(c.Name(), func(t *testing.T) {
			for round := range *damages {
				d := readVictim(t, c)
				d.Rand = rand.New(rand.NewPCG(uint64(index), uint64(round)))
				what := d.damage()
				if err := d.run(t.Context()); err != nil && panicked(err) {
					t.Errorf("with %s: %v", what, err)
				}
			}
		})
	}
}

func panicked(err error) bool {
	return strings.Contains(err.Error(), "panic") || strings.Contains(err.Error(), "runtime error") || strings.Contains(err.Error(), "changed meanwhile")
}

// victim is a model and its inputs.
type victim struct {
	*rand.Rand
	model *pb.Model
	in    tenon.Values
}

func readVictim(t *testing.T, c cases.Case) victim {
	file, err := os.ReadFile(c.Model())
	if err != nil {
		t.Fatal(err)
	}
	whole, err := tenon.OpenBytes(file)
	if err != nil {
		t.Skip(err)
	}
	defer whole.Close()
	var v victim
	if v.in, err = c.Inputs(0, whole.Inputs()); err != nil {
		t.Fatal(err)
	}
	if v.model, err = pb.DecodeModel(file); err != nil {
		t.Fatal(err)
	}
	return v
}

func (v victim) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond) // a damaged Loop may never end
	defer cancel()
	model, err := tenon.OpenBytes(v.model.Encode())
	if err != nil {
		return err
	}
	defer model.Close()
	_, err = model.Run(ctx, v.in)
	return err
}

func pick[T any](v victim, choices ...T) T { return choices[v.IntN(len(choices))] }

func (v victim) number() int64 {
	return pick[int64](v, -9, -2, -1, 0, 0, 1, 2, 3, 9, 1<<62, math.MaxInt64, math.MinInt64)
}

// damage says what it did.
func (v victim) damage() string {
	g := v.model.Graph
	if len(g.Nodes) == 0 {
		return "nothing"
	}
	node := pick(v, g.Nodes...)
	switch choice := v.IntN(10); {
	case choice < 3 && len(node.Attrs) > 0:
		return node.OpType + "'s " + v.damageAttr(node)
	case choice < 9 && len(g.Inputs) > 0:
		return v.damageInput(pick(v, g.Inputs...))
	case len(node.Inputs) > 0 && v.IntN(3) > 0:
		node.Inputs[v.IntN(len(node.Inputs))] = pick(v, "", node.Inputs[0])
		node.Inputs = pick(v, node.Inputs, node.Inputs[:len(node.Inputs)-1], append(node.Inputs, node.Inputs[0]))
		return fmt.Sprintf("%s's inputs %q", node.OpType, node.Inputs)
	}
	opset := &v.model.Opsets[0]
	opset.Version = 1 + v.Int64N(26)
	return fmt.Sprint("opset ", opset.Version)
}

func (v victim) damageAttr(node *pb.Node) string {
	at := v.IntN(len(node.Attrs))
	a := node.Attrs[at]
	switch {
	case v.IntN(5) == 0:
		node.Attrs = slices.Delete(node.Attrs, at, at+1)
		return a.Name + " left out"
	case len(a.Ints) > 0 && v.IntN(3) > 0:
		a.Ints[v.IntN(len(a.Ints))] = v.number()
	default:
		a.I, a.F, a.S = v.number(), float32(pick(v, -1, 0, math.Inf(1), math.NaN())), pick(v, "", "?")
		a.Ints, a.Floats, a.Strings = resize(v, a.Ints), resize(v, a.Floats), resize(v, a.Strings)
	}
	return fmt.Sprintf("%s = %v, %v, %q or %v", a.Name, a.I, a.F, a.S, a.Ints)
}

func resize[T any](v victim, list []T) []T {
	return pick(v, nil, list[:max(len(list)-1, 0)], append(list, list[:min(len(list), 1)]...))
}

// damageInput changes an input's dims, dtype or an element, and declares it so that it reaches the operator.
func (v victim) damageInput(declared *pb.ValueInfo) string {
	t, ok := v.in[declared.Name].(*tensor.Tensor)
	if !ok {
		return "nothing"
	}
	dims, dtype, what := slices.Clone(t.Dims()), t.DType(), ""
	switch choice := v.IntN(8); {
	case choice < 3 && (dtype == tensor.Int64 || dtype == tensor.Int32) && t.Len() > 0:
		at := v.IntN(t.Len())
		element, _ := tensor.Cast(tensor.Scalar(v.number()), dtype)
		copy(t.Bytes()[at*dtype.Size():], element.Bytes())
		what = fmt.Sprintf(", whose element %d is %d", at, element.Ints()[0])
	case choice < 5 && len(dims) > 0:
		at := v.IntN(len(dims))
		dims[at] = pick(v, 0, 1, dims[at]+1, max(dims[at]-1, 0))
	case choice < 7:
		dims = pick(v, nil, dims[min(len(dims), 1):], append(dims, 2), append([]int{1}, dims...))
	default:
		dtype = pick(v, tensor.DTypes()...)
	}
	damaged := tensor.New(dtype, dims...)
	if dtype == t.DType() {
		copy(damaged.Bytes(), t.Bytes())
	}
	v.in[declared.Name] = damaged
	declared.Type = &pb.Type{Kind: pb.TypeTensor, DType: dtype, Ranked: v.IntN(4) > 0}
	for _, d := range dims {
		declared.Type.Dims = append(declared.Type.Dims, pb.Dim{Value: int64(d), HasValue: v.IntN(2) > 0})
	}
	return fmt.Sprintf("input %q as %v%s", declared.Name, damaged, what)
}
