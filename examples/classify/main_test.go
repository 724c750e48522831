package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"strings"
	"testing"

	"github.com/tenon/tenon/examples/internal/fixture"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
)

func TestNamesTheStrongestChannel(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("logits", b.Op("GlobalAveragePool", nil, b.Input("image", tensor.Float32, "batch", 3, 224, 224)))
	var photo bytes.Buffer
	if err := png.Encode(&photo, image.NewPaletted(image.Rect(0, 0, 40, 30), color.Palette{color.RGBA{102, 204, 51, 255}})); err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	err := classify(t.Context(), &got, fixture.File(t, b.Bytes()), fixture.File(t, []byte("red\r\ngreen\r\nblue\r\n")), fixture.File(t, photo.Bytes()))
	// The logits are (0.4-0.485)/0.229, (0.8-0.456)/0.224 and (0.2-0.406)/0.225.
	if want := " 81.0%  green\n 12.0%  red\n  7.0%  blue\n"; err != nil || got.String() != want {
		t.Errorf("got %q (%v), want %q", got.String(), err, want)
	}
}
