package pb

import (
	"bytes"
	"testing"

	"github.com/tenon/tenon/tensor"
)

// FuzzModel checks that whatever decodes is written again in a form that lasts.
func FuzzModel(f *testing.F) {
	weight := NewTensor("w", tensor.Vector[tensor.I4](-8, 7, 1))
	typed := &ValueInfo{Name: "x", Type: &Type{Kind: TypeSequence, Elem: &Type{Kind: TypeTensor, DType: tensor.Float32, Ranked: true, Dims: []Dim{{Param: "n"}}}}}
	sparse := &SparseTensor{Values: NewTensor("s", tensor.Vector[float32](1)), Indices: NewTensor("", tensor.Vector[int64](2)), Dims: []int{2, 2}}
	node := &Node{OpType: "If", Inputs: []string{"x"}, Outputs: []string{"y"}, Attrs: []*Attr{
		{Name: "g", Kind: AttrGraph, G: &Graph{Outputs: []*ValueInfo{typed}}}, {Name: "t", Kind: AttrTensor, T: weight},
		{Name: "i", Kind: AttrInts, Ints: []int64{-1, 300}}, {Name: "f", Kind: AttrFloats, Floats: []float32{1}}, {Name: "r", Kind: AttrInt, Ref: "a"},
	}}
	f.Add((&Model{
		IRVersion: 10, Opsets: []Opset{{Version: 21}}, Metadata: map[string]string{"k": "v"}, Functions: []*Function{{Name: "F", Nodes: []*Node{node}}},
		Graph: &Graph{Nodes: []*Node{node}, Inputs: []*ValueInfo{typed}, Sparse: []*SparseTensor{sparse},
			Initializers: []*Tensor{weight, {Name: "e", DType: tensor.Uint8, Dims: []int{2}, External: &External{Location: "w.bin", Length: 2}}}},
	}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		model, err := DecodeModel(data)
		if err != nil {
			return
		}
		for _, weight := range model.Graph.Initializers {
			if value, err := weight.Value(); err == nil && value.Len() > 8*len(data) {
				t.Errorf("%d bytes gave %v", len(data), value)
			}
		}
		for _, weight := range model.Graph.Sparse {
			if count, _ := tensor.Count(weight.Dims); count < 1<<16 { // the importer holds it to a limit
				_, _ = weight.Dense()
			}
		}
		again, err := DecodeModel(model.Encode())
		if err != nil {
			t.Fatal(err)
		}
		if last, err := DecodeModel(again.Encode()); err != nil || !bytes.Equal(last.Encode(), again.Encode()) {
			t.Errorf("it changes each time that it is written, or gives %v", err)
		}
	})
}

// FuzzValue checks that a tensor which is read is whole, and is the same once written and read again.
func FuzzValue(f *testing.F) {
	items := tensor.Sequence{Items: []tensor.Value{tensor.Vector[tensor.I4](-8, 7, 1)}}
	for _, value := range []tensor.Value{
		tensor.Of([]float32{1, 2}, 1, 2), tensor.Vector("a", ""), tensor.Scalar(true), items, tensor.Optional{Value: items},
		tensor.NewMap(map[int64]float32{-3: 0.5}), tensor.NewMap(map[string]string{"a": "b"}),
	} {
		data, err := EncodeValue("v", value)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add(unhex("0802 1007 3a0201ff01")) // int64_data
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = DecodeSequence(data)
		_, _ = DecodeOptional(data)
		if m, err := DecodeMap(data); err == nil && m.Keys.Len() != m.Values.Len() {
			t.Errorf("a map has %v and %v", m.Keys, m.Values)
		}
		value, err := DecodeTensor(data)
		if err != nil {
			return
		}
		written, err := EncodeValue("v", value)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := DecodeTensor(written); err != nil || !again.Equal(value) {
			t.Errorf("%v came back as %v, with %v", value, again, err)
		}
	})
}
