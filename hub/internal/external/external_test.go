package external

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func nested() []byte {
	b := onnxtest.New(21)
	b.Constant(tensor.New(tensor.Float32, 5000))
	b.External("b.data", 0, tensor.Float32, 2)
	b.External("b.data", 8, tensor.Float32, 2)
	body := b.Body()
	body.Output("inner", body.External("a/inner", 0, tensor.Float32, 2))
	b.Output("y", b.Op("If", onnxtest.Attrs{"then_branch": body, "else_branch": body}, b.Input("x", tensor.Bool)))
	return b.Bytes()
}

func locationsIn(file []byte) ([]string, error) {
	return Locations(bytes.NewReader(file), int64(len(file)))
}

func TestLocationsAreFoundInBodiesToo(t *testing.T) {
	got, err := locationsIn(nested())
	if want := []string{"a/inner", "b.data"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	if _, err := locationsIn(nested()[:1000]); err == nil {
		t.Error("a file that is cut short gave no error")
	}
}

func FuzzLocations(f *testing.F) {
	f.Add(nested())
	f.Fuzz(func(t *testing.T, file []byte) {
		locations, _ := locationsIn(file)
		for _, location := range locations {
			if !bytes.Contains(file, []byte(location)) {
				t.Errorf("%q is not in the file", location)
			}
		}
	})
}
