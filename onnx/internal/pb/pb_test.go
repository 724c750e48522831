package pb

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/tensor"
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestTensorForms(t *testing.T) {
	for _, c := range []struct {
		name, message string
		want          *tensor.Tensor
	}{
		{"raw_data", "0802 1001 4a08 0000803f 00000040", tensor.Vector[float32](1, 2)},
		{"packed float_data", "0802 1001 2208 0000803f 00000040", tensor.Vector[float32](1, 2)},
		{"float_data in parts, one unpacked", "0802 2204 0000803f 1001 25 00000040", tensor.Vector[float32](1, 2)},
		{"complex in float_data", "100e 2208 0000803f 00000040", tensor.Scalar[complex64](1 + 2i)},
		{"double_data", "100b 5208 000000000000f03f", tensor.Scalar(1.0)},
		{"negative int8 in int32_data", "0802 1003 2a0b ffffffffffffffffff01 05", tensor.Vector[int8](-1, 5)},
		{"float16 bits in int32_data", "100a 2a02 8078", tensor.Scalar[tensor.F16](0x3c00)},
		{"int64_data with packed dims", "0a02 0102 1007 3a03 01 ac02", tensor.Of([]int64{1, 300}, 1, 2)},
		{"uint32 in uint64_data", "100c 5a05 ffffffff0f", tensor.Scalar[uint32](1<<32 - 1)},
		{"raw bools become 0 or 1", "0803 1009 4a03 00ff01", tensor.Vector(false, true, true)},
		{"a bool of 256 is true", "1009 2a02 8002", tensor.Scalar(true)},
		{"int4 is low nibble first", "0803 1016 4a02 7f08", tensor.Vector[tensor.I4](-1, 7, -8)},
		{"uint4 pairs in int32_data", "0803 1015 2a02 7f08", tensor.Vector[tensor.U4](15, 7, 8)},
		{"int2", "0805 101a 4a02 e403", tensor.Vector[tensor.I2](0, 1, -2, -1, -1)},
		{"strings", "0802 1008 320161 3200", tensor.Vector("a", "")},
		{"a scalar string", "1008 320161", tensor.Scalar("a")},
		{"no elements", "0800 0803 1001", tensor.New(tensor.Float32, 0, 3)},
	} {
		t.Run(c.name, func(t *testing.T) {
			data := unhex(c.message)
			got, err := DecodeTensor(data)
			if err != nil || !got.Equal(c.want) {
				t.Errorf("got %v (%v), which differs from the %v wanted", got, err, c.want)
			}
			if !cmp.Equal(data, unhex(c.message)) {
				t.Errorf("decoding changed the message to %x", data)
			}
		})
	}
}

func TestTensorRefusals(t *testing.T) {
	for want, message := range map[string]string{
		"got 4 bytes of data, want 8":    "0802 1001 4a04 0000803f",
		"got 1 values, want 1073741824":  "088080808004 1007 3a01 01",
		"got 1 strings, want 2":          "0802 1008 320161",
		"negative":                       "08ffffffffffffffffff01 1001",
		"no valid dtype":                 "1063",
		"field 2 has wire type 2":        "1200",
		"field 9 is cut short":           "1001 4a04 00",
		`in another file, "w"`:           "1001 6a0d 0a086c6f636174696f6e 120177 7001",
		`offset "-1", want a count of b`: "1001 6a0c 0a066f6666736574 12022d31 7001",
	} {
		_, err := DecodeTensor(unhex(message))
		wantError(t, err, want)
	}
}

func TestValueIsAViewOfRawData(t *testing.T) {
	data := unhex("1002 4a01 07")
	message, _ := decode(data, readTensor)
	value, err := message.Value()
	if err != nil || &value.Bytes()[0] != &data[4] {
		t.Errorf("the value does not alias the message (%v)", err)
	}
}

func TestSparse(t *testing.T) {
	values := NewTensor("s", tensor.Vector[int16](5, 6))
	dense := func(indices *tensor.Tensor, dims ...int) (*tensor.Tensor, error) {
		return (&SparseTensor{Values: values, Indices: NewTensor("", indices), Dims: dims}).Dense()
	}
	for _, indices := range []*tensor.Tensor{tensor.Vector[int64](1, 5), tensor.Of([]int64{0, 1, 1, 2}, 2, 2)} {
		if got, err := dense(indices, 2, 3); err != nil || !got.Equal(tensor.Of([]int16{0, 5, 0, 0, 0, 6}, 2, 3)) {
			t.Errorf("with indices %v: got %v (%v)", indices, got, err)
		}
	}
	_, err := dense(tensor.Of([]int64{0, 3, 1, 2}, 2, 2), 2, 3)
	wantError(t, err, "value 0 has index 3, want 0 to 2")
	_, err = dense(tensor.Vector[int64](1), 2, 3)
	wantError(t, err, "want int64[2] or int64[2 2]")
	_, err = dense(tensor.Vector[int64](1, 5), 1<<15, 1<<15)
	wantError(t, err, "2 GiB")
}

// everything returns a model that sets every field.
func everything() *Model {
	matrix := &Type{Kind: TypeTensor, DType: tensor.Float32, Ranked: true, Dims: []Dim{{Param: "n"}, {HasValue: true}, {}}}
	weight := NewTensor("w", tensor.Vector[int64](1))
	sparse := &SparseTensor{Values: weight, Indices: weight, Dims: []int{4}}
	node := &Node{Name: "n", OpType: "Op", Domain: "d", Overload: "o", Inputs: []string{"x", "", "w"}, Outputs: []string{"y"}, Attrs: []*Attr{
		{Name: "f", Kind: AttrFloat, F: 1.5}, {Name: "i", Kind: AttrInt, I: -2}, {Name: "s", Kind: AttrString, S: "text"},
		{Name: "t", Kind: AttrTensor, T: weight}, {Name: "g", Kind: AttrGraph, G: &Graph{Name: "body"}},
		{Name: "fs", Kind: AttrFloats, Floats: []float32{1, 2}}, {Name: "is", Kind: AttrInts, Ints: []int64{-1, 2}},
		{Name: "ss", Kind: AttrStrings, Strings: []string{"", "a"}}, {Name: "sparse", Kind: AttrSparse, Sparse: sparse},
		{Name: "type", Kind: AttrType, Type: matrix}, {Name: "ref", Kind: AttrGraph, Ref: "outer"},
	}}
	opsets := []Opset{{"", 21}, {"d", 1}}
	return &Model{
		IRVersion: 10, Opsets: opsets, ProducerName: "p", ProducerVersion: "1", Domain: "d", Doc: "doc", Version: 3,
		Metadata: map[string]string{"k": "v"},
		Graph: &Graph{
			Name: "g", Nodes: []*Node{node}, Sparse: []*SparseTensor{sparse},
			Initializers: []*Tensor{weight, {Name: "far", DType: tensor.Int8, External: &External{"w.bin", 3, -1}}},
			Inputs:       []*ValueInfo{{"x", &Type{Kind: TypeOptional, Elem: &Type{Kind: TypeSequence, Elem: matrix}}}},
			Outputs:      []*ValueInfo{{"y", &Type{Kind: TypeMap, DType: tensor.String, Elem: matrix}}, {Name: "untyped"}},
		},
		Functions: []*Function{{
			Name: "F", Domain: "d", Overload: "o", Inputs: []string{"x"}, Outputs: []string{"y"}, AttrNames: []string{"outer"},
			Defaults: node.Attrs[:1], Nodes: []*Node{node}, Opsets: opsets,
		}},
	}
}

func TestModelRoundTrip(t *testing.T) {
	got, err := DecodeModel(everything().Encode())
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(everything(), got, cmpopts.IgnoreUnexported(Tensor{})); diff != "" {
		t.Error(diff)
	}
}

func TestPartsOfAGraphAreMerged(t *testing.T) {
	m, err := DecodeModel(unhex("3a05 0a03 220141  3a05 0a03 220142"))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]*Node{{OpType: "A"}, {OpType: "B"}}, m.Graph.Nodes); diff != "" {
		t.Error(diff)
	}
}

func TestAttrKindIsInferredInOldFiles(t *testing.T) {
	got, err := decode(unhex("0a0161 4001 4002"), readAttr)
	if diff := cmp.Diff(&Attr{Name: "a", Kind: AttrInts, Ints: []int64{1, 2}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestNestingIsBounded(t *testing.T) {
	g := &Graph{}
	for range maxDepth {
		g = &Graph{Nodes: []*Node{{Attrs: []*Attr{{Kind: AttrGraph, G: g}}}}}
	}
	_, err := DecodeModel((&Model{Graph: g}).Encode())
	wantError(t, err, "(Limits.Nesting)")
}

func TestContainersRoundTrip(t *testing.T) {
	tensors := tensor.Sequence{DType: tensor.Int4, Items: []tensor.Value{tensor.Vector[tensor.I4](-8, 7, -1), tensor.New(tensor.Int4, 0)}}
	for _, value := range []tensor.Value{
		tensors, tensor.Sequence{}, tensor.Optional{}, tensor.Optional{Value: tensors},
		tensor.NewMap(map[int64]float32{-3: 0.5, 4: 1}), tensor.NewMap(map[string]string{"a": "b", "": "c"}),
	} {
		want := tensor.Sequence{Items: []tensor.Value{value}}
		data, err := EncodeValue("v", want)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := DecodeSequence(data); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%v came back as %v (%v)", value, got.Items, err)
		}
	}
}

// FuzzDecode looks for panics, damaging each byte of its input in turn.
func FuzzDecode(f *testing.F) {
	whole := everything().Encode()
	f.Add(whole)
	f.Fuzz(func(_ *testing.T, data []byte) {
		data = slices.Clone(data)
		for i := range min(len(data), len(whole)) {
			for _, flip := range []byte{1, 8, 0x80} {
				data[i] ^= flip
				decodeAsEverything(data)
				data[i] ^= flip
			}
		}
	})
}

func decodeAsEverything(data []byte) {
	if m, err := DecodeModel(data); err == nil {
		for _, t := range m.Graph.Initializers {
			_, _ = t.Value()
		}
		for _, s := range m.Graph.Sparse {
			_, _ = s.Dense()
		}
	}
	_, _ = DecodeTensor(data)
	_, _ = DecodeSequence(data)
	_, _ = DecodeMap(data)
}
