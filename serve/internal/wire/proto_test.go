package wire

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/tensor"
)

func field(number protowire.Number, parts ...string) string {
	return string(message.AppendBytes(nil, number, strings.Join(parts, "")))
}

func number(number protowire.Number, x int64) string {
	return string(message.AppendVarint(nil, number, uint64(x)))
}

func protoX(datatype string, count int64, more ...string) string {
	return field(5, field(1, "x"), field(2, datatype), number(3, count), strings.Join(more, ""))
}

func entryOf(key, value string) string { return field(1, key) + field(2, value) }

var protoCases = []struct{ message, want string }{
	{protoX("INT16", 2) + field(7, "\x01\x00\xff\xff"), "[1 -1]"},
	{field(7, "\x01\x02") + field(5, field(3, "\x01\x02"), field(2, "UINT8"), field(1, "x"), field(5)) + number(99, 1), "[1 2]"},
	{protoX("INT8", 3, field(5, field(2, "\x01\x7f"), number(2, -128))), "[1 127 -128]"},
	{protoX("UINT16", 2, field(5, number(4, 65535)), field(5, number(4, 7))), "[65535 7]"},
	{protoX("BOOL", 2, field(5, field(1, "\x00\x01"))), "[0 1]"},
	{protoX("FP32", 2, field(5, field(6, "\x00\x00\x80\x3f"), "\x35\x00\x00\x00\xc0")), "[1 -2]"},
	{protoX("BYTES", 2, field(5, field(8), field(8, "\xff"))), `["" "\xff"]`},
	{protoX("FP16", 0), "[]"},

	{protoX("INT8", 1, field(5, number(2, 128))), "element 0 is 128, want one that fits INT8"},
	{protoX("UINT32", 1, field(5, number(4, 1<<32))), "want one that fits UINT32"},
	{protoX("INT64", 1, field(5, number(2, 1))), "have field 2, want only int64_contents for INT64"},
	{protoX("INT64", 1, field(5, field(3, "\x01\x80"))), "not in the binary format"},
	{protoX("FP64", 1, field(5, field(7, "123456789"))), "not in the binary format"},
	{protoX("FP32", math.MaxInt32), "fp32_contents has 0 elements, want the 2147483647"},
	{protoX("FP32", -1), "-1"},
	{protoX("FP16", 1, field(5, number(2, 1))), "FP16 has no typed contents"},
	{protoX("INT8", 1, field(5, number(2, 1))) + field(7, "1"), "both raw_input_contents and"},
	{protoX("INT8", 1) + field(7, "1") + field(7, "1"), "has 2 of raw_input_contents, want one for each of its 1 inputs"},
	{protoX("INT8", 2) + field(7, "1"), "the size of the binary data is 1"},
	{protoX("INT8", 0) + protoX("INT8", 0), "given twice"},
	{field(6, field(1, "y")) + field(6, field(1, "y")), "asked for twice"},
	{field(6, field(2, entryOf("classification", number(2, 3)))), "not supported"},
	{protoX("INT8", 0, field(4, entryOf("shared_memory_region", field(3, "r")))), "not supported"},
	{field(4, entryOf("sequence_id", number(2, -1))), "sequence_id is neither"},
	{field(4, entryOf("sequence_start", field(3, "true"))), "sequence_start is no bool_param"},
	{field(4, entryOf("sequence_end", number(1, 1))), "needs a sequence_id"},
	{field(3, "\xff"), "not UTF-8"},
	{field(5, field(3, strings.Repeat("\x01", 65))), "more than 64 dims"},
	{strings.Repeat(field(5), 20_000), "past the limit"},
}

func decodeProto(data []byte, reserve Reserve) (*Request, error) {
	p, err := ParseProto(data)
	if err != nil {
		return nil, err
	}
	return p.Decode(reserve)
}

func TestProtoRequests(t *testing.T) {
	for _, c := range protoCases {
		r, err := decodeProto([]byte(c.message), func(int64) error { return nil })
		got := fmt.Sprint(err)
		if err == nil {
			texts, notTexts := tensor.Data[string](r.Inputs["x"])
			got = fmt.Sprintf("%q", texts)
			if notTexts != nil {
				got = fmt.Sprint(r.Inputs["x"].Floats())
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%.80q: got %s, want %s", c.message, got, c.want)
		}
	}
}

// What is decoded has been reserved, and is in proportion to the message.
func FuzzProto(f *testing.F) {
	for _, c := range slices.DeleteFunc(slices.Clone(protoCases), func(c struct{ message, want string }) bool { return len(c.message) > 1000 }) {
		f.Add([]byte(c.message))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var reserved, taken int64
		r, err := decodeProto(data, func(bytes int64) error {
			reserved += bytes
			return nil
		})
		if err == nil {
			for _, x := range r.Inputs {
				taken += Footprint(x) - Footprint(tensor.New(x.DType(), 0))
			}
		}
		if taken > reserved || reserved > 9*int64(len(data)) {
			t.Errorf("a message of %d bytes reserves %d, and takes %d", len(data), reserved, taken)
		}
	})
}
