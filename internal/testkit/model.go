package testkit

import (
	"testing"

	"github.com/tenon/tenon"
)

// Expect runs the model in file twice, and compares the outputs in want exactly.
func Expect(t *testing.T, file []byte, in, want tenon.Values) {
	t.Helper()
	model, err := tenon.OpenBytes(file)
	if err != nil {
		t.Fatal(err)
	}
	out := tenon.Values{}
	for range 2 {
		if err := model.RunInto(t.Context(), in, out); err != nil {
			t.Fatal(err)
		}
		for name, v := range want {
			if diff := Diff(out[name], v, 0); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
}
