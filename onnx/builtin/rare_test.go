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

type operands = []*tensor.Tensor

// fedNode is one node, whose inputs are fed.
type fedNode struct {
	name, op string
	opset    int
	attrs    onnxtest.Attrs
	in, want operands
	err      string
}

// run feeds the node. If unranked, its inputs pass through a Reshape whose target has an unknown length.
func (c fedNode) run(t *testing.T, unranked bool) {
	b, fed := onnxtest.New(c.opset), tenon.Values{}
	var in []string
	for i, x := range c.in {
		name := fmt.Sprint("x", i)
		target, sizes := tensor.New(tensor.Int64, x.Rank()), make([]any, x.Rank())
		dims, _ := tensor.Data[int64](target)
		for axis, size := range x.Dims() {
			dims[axis], sizes[axis] = int64(size), size
		}
		fed[name] = x
		in = append(in, b.Input(name, x.DType(), sizes...))
		if unranked {
			fed[name+"_dims"] = target
			in[i] = b.Op("Reshape", nil, name, b.Input(name+"_dims", tensor.Int64, name+"_rank"))
		}
	}
	for i, y := range b.OpN(max(len(c.want), 1), c.op, c.attrs, in...) {
		b.Output(fmt.Sprint("y", i), y)
	}
	c.check(t, b, fed)
}

func (c fedNode) check(t *testing.T, b *onnxtest.Builder, in tenon.Values, options ...tenon.Option) {
	t.Helper()
	var got tenon.Values
	model, err := tenon.OpenBytes(b.Bytes(), options...)
	if err == nil {
		defer model.Close()
		got, err = model.Run(t.Context(), in)
	}
	if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
		t.Fatalf("got error %v, want %q", err, c.err)
	}
	for i, want := range c.want {
		if diff := testkit.Diff(got[fmt.Sprint("y", i)], want, 0); diff != "" {
			t.Errorf("output %d: %s", i, diff)
		}
	}
}

func TestRareDTypes(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i64, c64, words := testkit.F32, testkit.I64, tensor.Vector[complex64], tensor.Vector[string]
	for _, c := range []fedNode{
		{name: "complex64 widens", op: "NonZero", opset: 13, in: operands{c64(0, 1i, 2)}, want: operands{i64(1, 2).Of(1, 2)}},
		{name: "complex numbers sort by their parts", op: "Unique", opset: 11, in: operands{c64(1+2i, 1, 3i, 1+2i)},
			want: operands{c64(3i, 1, 1+2i), i64(3).Of(2, 1, 0)}},
		{name: "complex updates multiply", op: "ScatterElements", opset: 18, attrs: attrs{"reduction": "mul"},
			in: operands{c64(1, 2), i64(2).Of(1, 1), c64(1i, 1i)}, want: operands{c64(1, -2)}},
		{name: "complex updates have no maximum", op: "ScatterElements", opset: 18, attrs: attrs{"reduction": "max"},
			in: operands{c64(1), i64(1).Of(0), c64(1i)}, err: "want real numbers"},
		{name: "complex columns add", op: "Col2Im", opset: 18, in: operands{c64(1, 2, 1i, 2i).Reshape(1, 2, 2), i64(2).Of(1, 3), i64(2).Of(1, 2)},
			want: operands{c64(1, 2+1i, 2i).Reshape(1, 1, 1, 3)}},
		{name: "strings are resized", op: "Resize", opset: 10, in: operands{words("a", "b"), f32(1).Of(2)}, want: operands{words("a", "a", "b", "b")}},
		{name: "strings are sampled", op: "GridSample", opset: 20, attrs: attrs{"mode": "nearest"},
			in: operands{words("a", "b").Reshape(1, 1, 2), f32(1, 3, 1).Of(0.5, 3, -0.5)}, want: operands{words("b", "", "a").Reshape(1, 1, 3)}},
		{name: "strings are not blended", op: "GridSample", opset: 20, in: operands{words("1").Reshape(1, 1, 1), f32(1, 1, 1).Of(0)}, err: "want numbers"},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, false) })
	}
}

func TestInputsOfUnknownRank(t *testing.T) {
	type attrs = onnxtest.Attrs
	f32, i32, i64, u8 := testkit.F32, testkit.I32, testkit.I64, testkit.U8
	square, codes := f32(2, 2).Of(1, 2, 3, 4), u8(2, 2).Of(1, 2, 3, 4)
	for _, c := range []fedNode{
		{op: "Einsum", opset: 12, attrs: attrs{"equation": "ij,j,->i"}, in: operands{square, f32(2).Of(1, 10), f32().Of(2)}, want: operands{f32(2).Of(42, 86)}},
		{op: "Einsum", opset: 12, attrs: attrs{"equation": "ijk->"}, in: operands{square}, err: "cannot reshape"},
		{op: "Attention", opset: 23, in: operands{f32(1, 1, 1, 2).Of(0, 0), square.Reshape(1, 1, 2, 2), square.Reshape(1, 1, 2, 2)},
			want: operands{f32(1, 1, 1, 2).Of(2, 3)}},
		{op: "MatMulInteger", opset: 10, in: operands{codes, u8(2, 1).Of(1, 10), u8(2).Of(1, 3)}, want: operands{i32(2, 1).Of(10, 10)}},
		{op: "MatMulInteger", opset: 10, in: operands{codes, u8(2, 1).Of(1, 10), u8().Of(1)}, want: operands{i32(2, 1).Of(10, 32)}},
		{op: "ConvInteger", opset: 10, attrs: attrs{"kernel_shape": []int{1}}, in: operands{codes.Reshape(1, 2, 2), codes.Reshape(2, 2, 1), u8().Of(0), u8(2).Of(1, 3)},
			want: operands{i32(1, 2, 2).Of(3, 4, 3, 4)}},
		{op: "PRelu", opset: 6, in: operands{square.Reshape(1, 2, 2), f32(2).Of(1, 2)}, err: "whose rank is known"},
		{op: "ai.onnx.ml.FeatureVectorizer", opset: 13, attrs: attrs{"inputdimensions": []int{3}}, in: operands{square}, want: operands{f32(2, 3).Of(1, 2, 0, 3, 4, 0)}},
		{op: "com.microsoft.MatMulNBits", opset: 13, attrs: attrs{"K": 2, "N": 1, "block_size": 0}, in: operands{square, codes, square}, err: "block_size is 0"},
		{op: "com.microsoft.Unique", opset: 13, in: operands{f32(5).Of(2, 1, 1, 3, 2)}, want: operands{f32(3).Of(2, 1, 3), i64(5).Of(0, 1, 1, 2, 0), i64(3).Of(2, 2, 1)}},
	} {
		t.Run(c.op, func(t *testing.T) { c.run(t, true) })
	}
}

func TestWeightBesideInputOfUnknownRankIsChecked(t *testing.T) {
	b := onnxtest.New(13)
	x := b.Op("Squeeze", nil, b.Input("x", tensor.Float32, "rows", 16))
	codes, scales := b.Constant(tensor.New(tensor.Uint8, 3)), b.Constant(tensor.Vector[float32](1))
	b.Output("y0", b.Op("com.microsoft.MatMulNBits", onnxtest.Attrs{"K": 16, "N": 1, "block_size": 16}, x, codes, scales))
	fedNode{err: `input "codes" is uint8[3], want 8 elements`}.check(t, b, nil)
}

func TestRotaryCountsHeadsOfSymbolicWidth(t *testing.T) {
	b, f32 := onnxtest.New(13), testkit.F32
	b.Output("y0", b.Op("com.microsoft.RotaryEmbedding", nil, b.Input("x", tensor.Float32, 1, 2, "width"),
		b.Constant(testkit.I64(1, 2).Of(0, 1)), b.Constant(f32(2, 1).Of(1, 0)), b.Constant(f32(2, 1).Of(0, 1))))
	fedNode{want: operands{f32(1, 2, 4).Of(1, 2, 3, 4, -6, 5, -8, 7)}}.check(t, b, tenon.Values{"x": f32(1, 2, 4).Of(1, 2, 3, 4, 5, 6, 7, 8)})
}

func TestZeroInComputedReshapeTarget(t *testing.T) {
	// reshaped gives the dims of x once it has as many rows as the list has elements.
	reshaped := func(b *onnxtest.Builder, list string) string {
		target := b.Op("Concat", onnxtest.Attrs{"axis": 0}, b.Op("Shape", nil, list), b.Constant(tensor.Vector[int64](-1)))
		return b.Op("Shape", nil, b.Op("Reshape", nil, "x", target))
	}
	plain := func(b *onnxtest.Builder) string { return reshaped(b, "list") }
	fromData := func(b *onnxtest.Builder) string {
		return reshaped(b, b.Op("Compress", nil, "list", b.Op("Cast", onnxtest.Attrs{"to": tensor.Bool}, "list")))
	}
	inBranch := func(b *onnxtest.Builder) string {
		branch := b.Body()
		branch.Output("dims", plain(branch))
		return b.Op("If", onnxtest.Attrs{"then_branch": branch, "else_branch": branch}, "flag")
	}
	dims := func(rows, columns int64) operands { return operands{tensor.Vector(rows, columns)} }
	for _, c := range []struct {
		fedNode
		build   func(*onnxtest.Builder) string
		list    []float32
		options []tenon.Option
	}{
		{fedNode{name: "a size", want: dims(3, 4)}, plain, []float32{1, 1, 1}, nil},
		{fedNode{name: "a copy", want: dims(2, 6)}, plain, nil, nil},
		{fedNode{name: "a copy without rewrites", want: dims(2, 6)}, plain, nil, []tenon.Option{tenon.NoRewrites()}},
		{fedNode{name: "a size in a branch", want: dims(1, 12)}, inBranch, []float32{1}, nil},
		{fedNode{name: "a copy in a branch", want: dims(2, 6)}, inBranch, nil, nil},
		{fedNode{name: "a size from data", want: dims(1, 12)}, fromData, []float32{0, 1}, nil},
		{fedNode{name: "a copy from data", want: dims(2, 6)}, fromData, []float32{0, 0}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := onnxtest.New(18)
			b.Input("x", tensor.Float32, "rows", 6)
			b.Input("list", tensor.Float32, "length")
			b.Input("flag", tensor.Bool)
			b.Output("y0", c.build(b))
			c.check(t, b, tenon.Values{"x": tensor.New(tensor.Float32, 2, 6), "list": tensor.Of(c.list, len(c.list)), "flag": tensor.Scalar(true)}, c.options...)
		})
	}
}
