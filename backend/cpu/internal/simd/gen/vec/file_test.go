package vec_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

func TestAValueMadeBeforeALoopKeepsItsRegister(t *testing.T) {
	var f vec.File
	f.Kernel("double(x []float32)", []vec.Target{vec.AVX2}, func(k *vec.Kernel) {
		x := k.Arg("x")
		first := k.Load(x.At(0))
		k.Repeat(3, func() { k.Store(x.At(0), k.Add(first, first)) })
	})
	outputs, err := f.Outputs()
	if text := string(outputs["_gen_amd64.s"]); err != nil || !strings.Contains(text, "VADDPS Y0, Y0, Y1") {
		t.Errorf("got %v and\n%s\nwant the sum in a register of its own", err, text)
	}
}

func TestFaultyDescriptionsAreErrors(t *testing.T) {
	crowd := func(k *vec.Kernel) {
		x := k.Arg("x")
		var all []vec.Vec
		for range 17 {
			all = append(all, k.Zero())
		}
		for _, v := range all {
			k.Store(x.At(0), v)
		}
	}
	for declaration, want := range map[string]string{
		"crowd(x []float32)":      "needs more than 16 vector registers",
		"crowd(x bool)":           "x has type bool",
		"crowd(g *int)":           "keeps the name g",
		"crowd(x int) (a, b int)": "at most one result",
	} {
		var f vec.File
		f.Kernel(declaration, vec.All, crowd)
		if _, err := f.Outputs(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", declaration, err, want)
		}
	}
}
