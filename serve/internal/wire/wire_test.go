package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/tensor"
)

func anySize(int64) error { return nil }

// encode returns the JSON and the binary data.
func encode(r Response) ([][]byte, error) {
	parts := make([][]byte, 2)
	body := r.Body()
	for piece := range body.JSON {
		parts[0] = append(parts[0], piece...)
	}
	if body.Binary != nil {
		for piece := range body.Binary {
			parts[1] = append(parts[1], piece...)
		}
	}
	return parts, r.Check()
}

func body(datatype, shape, data string) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,"data":%s}]}`, datatype, shape, data)
}

var arrays = []struct {
	datatype, shape, sent string
	want                  *tensor.Tensor
	written               string
}{
	{"BOOL", "[2]", "[true, false]", tensor.Vector(true, false), "[true,false]"},
	{"INT8", "[2,2]", "[ [-128,127]\n,[0, 1.0 ] ]", tensor.Of([]int8{-128, 127, 0, 1}, 2, 2), "[-128,127,0,1]"},
	{"UINT16", "[2,1]", "[65535,0]", tensor.Of([]uint16{65535, 0}, 2, 1), "[65535,0]"},
	{"INT32", "[]", "[7]", tensor.Scalar[int32](7), "[7]"},
	{"INT32", "[2,0]", "[[],[]]", tensor.New(tensor.Int32, 2, 0), "[]"},
	{"INT64", "[2]", "[9007199254740993,-9223372036854775808]", tensor.Vector[int64](1<<53+1, math.MinInt64), "[9007199254740993,-9223372036854775808]"},
	{"UINT64", "[1]", "[18446744073709551615]", tensor.Vector[uint64](math.MaxUint64), "[18446744073709551615]"},
	{"FP16", "[3]", "[1.5,65519,-Infinity]", tensor.Vector[tensor.F16](0x3e00, 0x7bff, 0xfc00), `[1.5,65504,"-Infinity"]`},
	{"BF16", "[2]", "[1.001,-2]", tensor.Vector[tensor.BF16](0x3f80, 0xc000), "[1,-2]"},
	{"FP32", "[3]", `[0.1,1E-45,"Infinity"]`, tensor.Vector(0.1, 1e-45, float32(math.Inf(1))), `[0.1,1e-45,"Infinity"]`},
	{"FP64", "[3]", `[NaN,"NaN",-0]`, tensor.Vector(quietNaN, quietNaN, math.Copysign(0, -1)), `["NaN","NaN",-0.0]`},
	{"BYTES", "[3]", `["]\"\\", "\u00e9,", "data"]`, tensor.Vector(`]"\`, "é,", "data"), `["]\"\\","é,","data"]`},
}

func TestTensorsTravelAsJSONAndAsBinary(t *testing.T) {
	for _, c := range arrays {
		r, err := ReadRequest([]byte(body(c.datatype, c.shape, c.sent)), "", anySize)
		if err != nil || !r.Inputs["x"].Equal(c.want) {
			t.Fatalf("%s %s: got %v, %v, want %v", c.datatype, c.sent, r, err, c.want)
		}
		parts, err := encode(Response{Outputs: []Output{{Wanted{"x", false}, c.want}, {Wanted{"b", true}, c.want}}})
		if want := `"shape":` + c.shape + `,"data":` + c.written; err != nil || !json.Valid(parts[0]) || !bytes.Contains(parts[0], []byte(want)) {
			t.Fatalf("%s: wrote %s, %v, want %s", c.datatype, parts, err, want)
		}
		parts[0] = bytes.Replace(parts[0], []byte("outputs"), []byte("inputs"), 1)
		r, err = ReadRequest(bytes.Join(parts, nil), strconv.Itoa(len(parts[0])), anySize)
		if err != nil || !r.Inputs["b"].Equal(c.want) {
			t.Errorf("%s: read back %v, %v from %q", c.datatype, r, err, parts)
		}
	}
}

func binaryBody(datatype, shape string, size int) string {
	return fmt.Sprintf(`{"inputs":[{"name":"x","datatype":%q,"shape":%s,"parameters":{"binary_data_size":%d}}]}`, datatype, shape, size)
}

var faults = []struct{ text, binary, want string }{
	{"", "", "unexpected end"},
	{`{}`, "", `no "inputs"`},
	{`{"inputs":[],"parameters":{"sequence_id":-1}}`, "", "sequence_id is -1, want a whole number"},
	{`{"inputs":[],"parameters":{"sequence_id":1.5}}`, "", "sequence_id is 1.5"},
	{`{"inputs":[],"parameters":{"sequence_id":0,"sequence_start":true}}`, "", "needs a sequence_id"},
	{`{"inputs":[],"parameters":{"sequence_id":1,"sequence_end":"yes"}}`, "", "cannot be string"},
	{`{"id":7,"inputs":[]}`, "", `"id" cannot be number`},
	{`{"inputs":[{"name":"x","datatype":"INT8","data":[1]}]}`, "", `needs a "shape"`},
	{`{"inputs":[],"outputs":[{"name":"y"},{"name":"y"}]}`, "", "asked for twice"},
	{`{"inputs":[],"outputs":[{"name":"y","parameters":{"shared_memory_region":"r"}}]}`, "", "not supported"},
	{`{"inputs":[{"name":"x","datatype":"INT8","shape":[],"data":[1]},{"name":"x"}]}`, "", "given twice"},
	{`{"inputs":[` + strings.Repeat("{},", 1<<19) + `{}]}`, "", "past the limit of 1048576 bytes"},
	{body("FLOAT", "[1]", "[1]"), "", `the datatype is "FLOAT", want one of BF16, BOOL`},
	{body("FP32", "[-1]", "[1]"), "", "negative"},
	{body("FP32", "[1.5]", "[1]"), "", "cannot be number 1.5"},
	{body("FP32", "[1000000,1000]", "[1]"), "", "too short for the 1000000000 elements"},
	{body("FP32", "[1]", "1"), "", `either an array of "data"`},
	{body("FP32", "[1]", "[1,2]"), "", `has ",2]" in the place of ']'`},
	{body("FP32", "[3]", "[10,20]"), "", `has "]" in the place of ','`},
	{body("FP32", "[2,3]", "[[1,2],[3,4],[5,6]]"), "", "flat or nested as it is"},
	{body("FP32", "[2]", "[1 2 ]"), "", "in the place of ','"},
	{body("FP32", "[2]", "[1,null]"), "", `element 1 is "null", want one that fits FP32`},
	{body("FP32", "[1]", "[1e39]"), "", "fits FP32"},
	{body("FP32", "[1]", "[0x1p2]"), "", "fits FP32"},
	{body("FP16", "[1]", "[65520]"), "", "fits FP16"},
	{body("BF16", "[1]", "[3.4e38]"), "", "fits BF16"},
	{body("INT8", "[1]", "[128]"), "", "fits INT8"},
	{body("INT64", "[1]", "[1.5]"), "", "fits INT64"},
	{body("UINT8", "[1]", "[-1]"), "", "fits UINT8"},
	{body("BOOL", "[1]", "[1]"), "", "fits BOOL"},
	{body("BYTES", "[1]", "[null]"), "", "fits BYTES"},
	{body("BYTES", "[1]", "[\"\xff\"]"), "", "fits BYTES"},
	{binaryBody("INT16", "[2]", 4), "", "0 bytes are left"},
	{binaryBody("INT16", "[2]", -1), "1234", "binary_data_size is -1"},
	{binaryBody("INT16", "[2]", 3), "123", "want 2 bytes for each of the 2 elements"},
	{binaryBody("INT16", "[2]", 4), "12345", "1 bytes more"},
	{binaryBody("BOOL", "[1]", 1), "\x02", "want 0 or 1"},
	{binaryBody("BYTES", "[1]", 5), "\xff\xff\xff\xffa", "ends in element 0"},
	{binaryBody("BYTES", "[1000000000]", 4), "\x00\x00\x00\x00", "ends in element 1"},
	{binaryBody("BYTES", "[1]", 5), "\x00\x00\x00\x00a", "1 bytes after"},
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range faults {
		if _, err := ReadRequest([]byte(c.text+c.binary), strconv.Itoa(len(c.text)), anySize); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%.100s: got %v, want %s", c.text, err, c.want)
		}
	}
	if _, err := ReadRequest([]byte("{}"), "3", anySize); !strings.Contains(fmt.Sprint(err), "up to the body's 2 bytes") {
		t.Errorf("a length past the body gives %v", err)
	}
	if _, err := encode(Response{Outputs: []Output{{Tensor: tensor.Vector("\xff")}}}); !strings.Contains(fmt.Sprint(err), "ask for it with binary_data") {
		t.Errorf("bytes that are not text give %v", err)
	}
}

func TestLargeOutputsComeInSmallPieces(t *testing.T) {
	long := strings.Repeat("é\x01<", PieceSize/2)
	for _, want := range []*tensor.Tensor{tensor.New(tensor.Float16, 2*PieceSize), tensor.Vector("", long, "z"), tensor.New(tensor.String, PieceSize)} {
		response := Response{Outputs: []Output{{Wanted{"x", false}, want}, {Wanted{"b", true}, want}}}
		for _, pieces := range []iter.Seq[[]byte]{response.Body().JSON, response.Body().Binary} {
			for piece := range pieces {
				if len(piece) > 2*PieceSize {
					t.Errorf("%v: a piece has %d bytes", want, len(piece))
				}
			}
			for range pieces {
				break // which panics if another piece follows
			}
		}
		parts, _ := encode(response)
		parts[0] = bytes.Replace(parts[0], []byte("outputs"), []byte("inputs"), 1)
		reserved := int64(0)
		r, err := ReadRequest(bytes.Join(parts, nil), strconv.Itoa(len(parts[0])), func(n int64) error { reserved += n; return nil })
		if err != nil || !r.Inputs["x"].Equal(want) || !r.Inputs["b"].Equal(want) {
			t.Errorf("%v does not come back: %v", want, err)
		}
		if reserved < 2*Footprint(want) {
			t.Errorf("%v: %d bytes were reserved for two of %d", want, reserved, Footprint(want))
		}
	}
}

func FuzzReadRequest(f *testing.F) {
	for _, c := range arrays {
		f.Add(body(c.datatype, c.shape, c.sent), "")
	}
	for _, c := range faults {
		f.Add(c.text[:min(len(c.text), 200)], c.binary)
	}
	f.Fuzz(func(t *testing.T, text, binary string) {
		r, err := ReadRequest([]byte(text+binary), strconv.Itoa(len(text)), anySize)
		if err != nil {
			return
		}
		for name, x := range r.Inputs {
			if x.Err() != nil || x.Len() > len(text+binary) {
				t.Errorf("input %q is %v (%v), from %d bytes", name, x, x.Err(), len(text+binary))
			}
		}
	})
}
