package npy

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/tensor"
)

// read returns one of the files that numpy.save wrote.
func read(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.ReadFile("testdata/" + name + ".npy")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestAgreesWithNumPy(t *testing.T) {
	for _, c := range []struct {
		name    string
		want    *tensor.Tensor
		written bool // Encode gives the same bytes
	}{
		{"float32", tensor.Of([]float32{0, 1, 2, 3, 4, 5}, 2, 3), true},
		{"scalar", tensor.Scalar[int64](-7), true},
		{"bool", tensor.Vector(true, false), true},
		{"empty", tensor.New(tensor.Float16, 0, 3), true},
		{"unicode", tensor.Vector("ab", "é€x", ""), true},
		{"bytes", tensor.Vector("ab", "c"), false},
		{"fortran_big", tensor.Of([]int16{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 2, 3, 2), false},
		{"complex_big", tensor.Vector[complex64](1 + 2i), false},
		{"version3", tensor.Vector[uint8](1, 2), false},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := read(t, c.name)
			if got, err := Decode(file); err != nil || !got.Equal(c.want) {
				t.Errorf("decoded %v (%v), which differs from the %v wanted", got, err, c.want)
			}
			if got, err := Encode(c.want); err != nil || c.written && !bytes.Equal(got, file) {
				t.Errorf("encoded %q (%v), want %q", got, err, file)
			}
			for n := range file {
				if _, err := Decode(file[:n]); err == nil {
					t.Errorf("decoded the first %d of %d bytes", n, len(file))
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	edit := func(from, to string) []byte { return bytes.Replace(read(t, "float32"), []byte(from), []byte(to), 1) }
	for want, file := range map[string][]byte{
		"'descr': '|O'":        read(t, "object"),
		"[('a', '<f4')]":       read(t, "record"),
		"f3 matches no":        edit("<f4", "<f3"),
		"negative":             edit("(2, 3)", "(2,-3)"),
		"not a list of dims":   edit("(2, 3)", "(2, x)"),
		"want 200000000000 el": edit("(2, 3), }           ", "(2, 100000000000), }"),
		"version is 9":         edit("Y\x01", "Y\x09"),
	} {
		if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := Encode(tensor.New(tensor.BFloat16, 1)); err == nil {
		t.Error("encoded bfloat16, which NumPy lacks")
	}
}
