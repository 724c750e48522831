package npy

import (
	"testing"

	"github.com/tenon/tenon/tensor"
)

// FuzzDecode checks that an array which is read is no larger than its file, and is the same once written and read again.
func FuzzDecode(f *testing.F) {
	for _, header := range []string{
		"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2), }",
		"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }",
		"{'descr': '<U1', 'fortran_order': False, 'shape': (2,), }",
		"{'descr': '|S8', 'fortran_order': False, 'shape': (), }",
		"{'descr': '|b1', 'fortran_order': True, 'shape': (2L, 4L), }",
	} {
		f.Add([]byte(Magic + "\x01\x00" + string(rune(len(header))) + "\x00" + header + "a\x00\x00\x00b\x00\x00\x00"))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		array, err := Decode(file)
		if err != nil {
			return
		}
		if array.Len() > len(file) {
			t.Fatalf("%d bytes gave %v", len(file), array)
		}
		written, err := Encode(array)
		if err != nil {
			t.Fatal(err)
		}
		// Text that is not UTF-8 is written as other characters.
		if again, err := Decode(written); err != nil || array.DType() != tensor.String && !again.Equal(array) {
			t.Errorf("%v came back as %v, with %v", array, again, err)
		}
	})
}
