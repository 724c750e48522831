package safetensors

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
)

// fileOf has the float32s 1 and 2 after a header that describes the tensor w.
func fileOf(description string) []byte {
	header := `{"__metadata__": {"format": "pt"}, "w": ` + description + "}"
	file := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return append(file, header+"\x00\x00\x80\x3f\x00\x00\x00\x40"...)
}

const sound = `{"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}`

func TestFloats(t *testing.T) {
	for description, want := range map[string]string{
		sound: "[1 2] <nil>",
		`{"dtype": "BF16", "shape": [2], "data_offsets": [2, 6]}`: "[1 0] <nil>",
		`{"dtype": "I32", "shape": [2], "data_offsets": [0, 8]}`:  `the dtype is "I32"`,
		`{"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}`:  "the dims are [1], want [2]",
		`{"dtype": "F32", "shape": [2], "data_offsets": [4, 12]}`: "but the data has 8",
		`{"dtype": "F32", "shape": [2], "data_offsets": [0, 4]}`:  `[] tensor "w"`,
	} {
		if got := fmt.Sprint(Floats(fileOf(description), "w", 2)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", description, got, want)
		}
	}
}

func FuzzFloats(f *testing.F) {
	f.Add(fileOf(sound))
	f.Fuzz(func(t *testing.T, file []byte) {
		if values, err := Floats(file, "w", 2); err == nil && len(values) != 2 {
			t.Errorf("got %v, want 2 values", values)
		}
	})
}
