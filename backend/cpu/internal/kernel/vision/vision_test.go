package vision_test

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"math"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

var f32, i64, u8, values = testkit.F32, testkit.I64, testkit.U8, testkit.Values

func TestNonMaxSuppression(t *testing.T) {
	// The first two overlap by a half, and the third is the first with its corners swapped.
	boxes, op, limit := f32(1, 4, 4).Of(0, 0, 1, 2, 0, 0, 1, 1, 1, 2, 0, 0, 5, 5, 6, 6), operator.NonMaxSuppression{}, i64().Of(9)
	scores := f32(1, 1, 4).Of(3, 2, 1, -1)
	testkit.Run(t, []testkit.Case{
		{Name: "overlap at the threshold stays", Op: op, In: values(boxes, scores, limit, f32().Of(0.5)), Want: values(i64(3, 3).Of(0, 0, 0, 0, 0, 1, 0, 0, 3))},
		{Name: "a score at the threshold goes", Op: op, In: values(boxes, scores, limit, f32().Of(0.4), f32().Of(-1)), Want: values(i64(1, 3).Of(0, 0, 0))},
		{Name: "the first of equals wins, in each class", Op: op,
			In: values(boxes, f32(1, 2, 4).Of(-2, -1, -1, -3, float32(math.NaN()), 0, 0, 1), i64().Of(1)), Want: values(i64(2, 3).Of(0, 0, 1, 0, 1, 3))},
		{Name: "centered", Op: operator.NonMaxSuppression{Centered: true}, In: values(f32(1, 2, 4).Of(0, 0, 4, 4, -1, -1, 1, 1), f32(1, 1, 2).Of(1, 2), limit),
			Want: values(i64(1, 3).Of(0, 0, 1))},
		{Name: "no limit means no boxes", Op: op, In: values(boxes, scores), Want: values(i64(0, 3).Of())},
		{Name: "no boxes", Op: op, In: values(f32(1, 0, 4).Of(), f32(1, 1, 0).Of(), limit), Want: values(i64(0, 3).Of())},
		{Name: "too few scores", Op: op, In: values(boxes, f32(1, 1, 1).Of(1)), Err: "want [batch N 4]"},
		{Name: "a threshold above 1", Op: op, In: values(boxes, scores, limit, f32().Of(2)), Err: "want 0 to 1"},
	})
}

func TestImageDecoder(t *testing.T) {
	file := func(text string) []tensor.Value { return values(tensor.Vector([]byte(text)...)) }
	var transparent, red bytes.Buffer
	if err := png.Encode(&transparent, &image.NRGBA{Pix: []uint8{10, 20, 30, 0}, Stride: 4, Rect: image.Rect(0, 0, 1, 1)}); err != nil {
		t.Fatal(err)
	}
	flat := &image.RGBA{Pix: bytes.Repeat([]uint8{254, 0, 0, 255}, 3), Stride: 12, Rect: image.Rect(0, 0, 3, 1)}
	if err := jpeg.Encode(&red, flat, &jpeg.Options{Quality: 100}); err != nil {
		t.Fatal(err)
	}
	rgb, bgr, gray := operator.ImageDecoder{PixelFormat: "RGB"}, operator.ImageDecoder{PixelFormat: "BGR"}, operator.ImageDecoder{PixelFormat: "Grayscale"}
	testkit.Run(t, []testkit.Case{
		{Name: "alpha is dropped", Op: bgr, In: file(transparent.String()), Want: values(u8(1, 1, 3).Of(30, 20, 10))},
		{Name: "JPEG of odd width", Op: rgb, In: file(red.String()), Want: values(u8(1, 3, 3).Of(254, 0, 0, 254, 0, 0, 254, 0, 0))},
		{Name: "plain bitmap", Op: gray, In: file("P1 # a comment 7\n3 1\n01 0"), Want: values(u8(1, 3, 1).Of(255, 0, 255))},
		{Name: "packed rows end at a byte", Op: gray, In: file("P4 2 2\n\x80\x40"), Want: values(u8(2, 2, 1).Of(0, 255, 255, 0))},
		{Name: "wide samples", Op: rgb, In: file("P5 1 1 1000\n\x01\xf4"), Want: values(u8(1, 1, 3).Of(128, 128, 128))},
		{Name: "luma", Op: gray, In: file("P3 1 1 255 0 255 0"), Want: values(u8(1, 1, 1).Of(150))},
		{Name: "cut short", Op: rgb, In: file("P6 2 2 255\nabc"), Err: "the PNM image: unexpected EOF"},
		{Name: "huge", Op: rgb, In: file("P6 99999 99999 255\n"), Err: "want at most"},
		{Name: "JPEG 2000 cut short", Op: rgb, In: file("\xff\x4f\xff\x51"), Err: "the JPEG 2000 image: unexpected EOF"},
		{Name: "no image", Op: rgb, In: file("hello"), Err: `starts with "hello"`},
	})
}
