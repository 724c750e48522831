package command

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestVerify(t *testing.T) {
	t.Chdir(t.TempDir())
	b := onnxtest.New(21)
	negated := b.Op("Neg", nil, b.Input("x", tensor.Float32, 1))
	size := b.Op("Abs", nil, negated)
	b.Output("y", b.Op("Sqrt", nil, size))
	save(t, "model.onnx", b.Bytes())
	store := func(file, name string, x float32) {
		if err := errors.Join(os.MkdirAll("test_data_set_0", 0o777), codec.Write("test_data_set_0/"+file, name, tensor.Vector(x))); err != nil {
			t.Fatal(err)
		}
	}
	check := func(args string, wantCode int, want string) {
		t.Helper()
		if out, errs, code := invoke(t, "verify model.onnx "+args, ""); code != wantCode || !strings.Contains(out+errs, want) {
			t.Errorf("%s: got %d and %q, want %d and %s", args, code, out+errs, wantCode, want)
		}
	}
	store("input_0.npy", "", 4)
	check(".", exitFailed, `0 files for output "y"`)
	store("output_0.pb", "", 2.001)
	check(".", 0, `output "y" agrees; the largest error is 0.001`)
	check("test_data_set_0 --atol 1e-4", exitDiffers, "element 0 is 2, want 2.00")

	store("output_0.pb", "", 3)
	check(". --l2 0.5", 0, "agrees")
	store("any.pb", negated, -4)
	check(".", exitDiffers, `(Identity): its value "y" differs`)

	saveArchive(t, "test_data_set_0/inner.npz", map[string]*tensor.Tensor{size: tensor.Vector[float32](9)})
	check(".", exitDiffers, `the first node that differs is "Abs_2" (Abs)`)
	store("any.pb", "nowhere", 0)
	check(".", exitFailed, `"nowhere"`)
}

func TestVerifyIsNotBlindedByAMask(t *testing.T) {
	t.Chdir(t.TempDir())
	saveEcho(t, tensor.Float32, "n")
	if err := errors.Join(codec.Write("input_0.npy", "", tensor.Vector[float32](-1e9, 5000, -7000, 0)),
		codec.Write("output_0.npy", "", tensor.Vector[float32](-1e9, 1, 2, 3))); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{"": "3 of 4 elements differ", "--l2 0.05": "in the 3 elements up to 3 in size"} {
		if out, _, code := invoke(t, "verify echo.onnx . "+flag, ""); code != exitDiffers || !strings.Contains(out, want) {
			t.Errorf("got %d and %q, want %s", code, out, want)
		}
	}
}
