package imaging_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"log"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/imaging"
	"github.com/tenon/tenon/tensor"
)

// The preparation of most ImageNet classifiers.
func Example() {
	file, err := os.Open("testdata/rgb.jpg")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	photo, err := imaging.Decode(file)
	if err != nil {
		log.Fatal(err)
	}
	input, err := imaging.Tensor(imaging.Options{
		Width: 224, Height: 224, Shorter: 256,
		Mean: []float64{0.485, 0.456, 0.406},
		Std:  []float64{0.229, 0.224, 0.225},
	}, photo)
	fmt.Println(input, err)
	// Output: float32[1 3 224 224] <nil>
}

// recorded is what Pillow 12.3 gave to testdata/record.py.
type recorded struct {
	Resizes []struct {
		From, To [2]int
		CRC      [4]uint32 // by filter
	}
	Files map[string][]int
}

func read(t testing.TB, name string) []byte {
	file, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func pillow(t testing.TB) (r recorded) {
	if err := json.Unmarshal(read(t, "pillow.json"), &r); err != nil || len(r.Resizes) == 0 || len(r.Files) == 0 {
		t.Fatalf("no answers: %v", err)
	}
	return r
}

func pattern(width, height int) image.Image {
	m := image.NewNRGBA(image.Rect(0, 0, width, height))
	for i := range int64(width * height * 3) {
		m.Pix[i/3*4+i%3], m.Pix[i/3*4+3] = uint8((i*i*7+i*131)%251), 255
	}
	return m
}

// bytesOf returns the pixels in Pillow's order.
func bytesOf(t *testing.T, options imaging.Options, m image.Image) []byte {
	t.Helper()
	options.Layout, options.Scale = imaging.NHWC, 1
	floats, err := imaging.Tensor(options, m)
	if err != nil {
		t.Fatal(err)
	}
	narrow, _ := tensor.Cast(floats, tensor.Uint8)
	return narrow.Bytes()
}

func TestResizesAsPillowDoes(t *testing.T) {
	for _, c := range pillow(t).Resizes {
		for filter, want := range c.CRC {
			got := bytesOf(t, imaging.Options{Width: c.To[0], Height: c.To[1], Filter: imaging.Filter(filter)}, pattern(c.From[0], c.From[1]))
			if crc32.ChecksumIEEE(got) != want {
				t.Errorf("%v to %v by filter %d differs from Pillow's", c.From, c.To, filter)
			}
		}
	}
}

func TestDecodesAsPillowDoes(t *testing.T) {
	for name, want := range pillow(t).Files {
		m, err := imaging.Decode(bytes.NewReader(read(t, name)))
		if err != nil || m.Bounds().Size() != image.Pt(want[0], want[1]) {
			t.Errorf("%s: got %v, want an image of %v", name, err, want[:2])
			continue
		}
		allowed := 0.0
		if strings.HasSuffix(name, ".jpg") {
			allowed = 3 // JPEG leaves the rounding of its transform to the decoder
		}
		for i, got := range bytesOf(t, imaging.Options{}, m) {
			if math.Abs(float64(int(got)-want[2+i])) > allowed {
				t.Errorf("%s: byte %d is %d, want %d", name, i, got, want[2+i])
				break
			}
		}
	}
}

func TestOptions(t *testing.T) {
	two := &image.NRGBA{Pix: []uint8{10, 20, 30, 255, 200, 100, 0, 51}, Stride: 8, Rect: image.Rect(5, 5, 7, 6)}
	ramp := &image.Gray{Pix: []uint8{0, 1, 2, 3, 4, 5, 6}, Stride: 7, Rect: image.Rect(0, 0, 7, 1)}
	deep := &image.Gray16{Pix: []uint8{0xff, 0xff, 0x33, 0x80}, Stride: 4, Rect: image.Rect(0, 0, 2, 1)}
	video := image.NewYCbCr(image.Rect(0, 0, 8, 8), image.YCbCrSubsampleRatio420).SubImage(image.Rect(2, 2, 3, 3))
	for _, c := range []struct {
		name    string
		options imaging.Options
		images  []image.Image
		want    *tensor.Tensor
	}{
		{"planes, without alpha", imaging.Options{Scale: 1}, []image.Image{two}, tensor.Of([]float32{10, 200, 20, 100, 30, 0}, 1, 3, 1, 2)},
		{"the mean is in the result's order", imaging.Options{Scale: 0.5, Channels: imaging.BGR, Layout: imaging.NHWC, Mean: []float64{15, 0, 0}, Std: []float64{5}},
			[]image.Image{two}, tensor.Of([]float32{0, 2, 1, -3, 10, 20}, 1, 1, 2, 3)},
		{"a background", imaging.Options{Scale: 1, Background: color.White}, []image.Image{two}, tensor.Of([]float32{10, 244, 20, 224, 30, 204}, 1, 3, 1, 2)},
		{"a batch in gray", imaging.Options{Scale: 1, Channels: imaging.Gray}, []image.Image{two, deep}, tensor.Of([]float32{18, 118, 255, 51}, 2, 1, 1, 2)},
		{"16 bits, from 0 to 1", imaging.Options{Channels: imaging.Gray}, []image.Image{deep}, tensor.Of([]float32{1, 0.2}, 1, 1, 1, 2)},
		{"an odd margin rounds to even", imaging.Options{Scale: 1, Channels: imaging.Gray, Width: 2, Height: 1, Shorter: 1}, []image.Image{ramp}, tensor.Of([]float32{2, 3}, 1, 1, 1, 2)},
		{"part of a subsampled image", imaging.Options{Scale: 1}, []image.Image{video}, tensor.Of([]float32{0, 135, 0}, 1, 3, 1, 1)},
	} {
		got, err := imaging.Tensor(c.options, c.images...)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if !cmp.Equal(got, c.want) {
			t.Errorf("%s: got %v %v, want %v %v", c.name, got, got.Floats(), c.want, c.want.Floats())
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, options := range map[string]imaging.Options{
		"a size of 5 by 0":             {Width: 5},
		"a size of 1000000 by 1000000": {Width: 1e6, Height: 1e6},
		"a size of 2000000 by 1000000": {Shorter: 1e6},
		"is 6 by 3, want at least 4 b": {Width: 4, Height: 4, Shorter: 3},
		"one for each of 3 channels":   {Mean: []float64{1, 2}},
		"want no 0":                    {Std: []float64{0}},
		"filter 9":                     {Filter: 9},
	} {
		if _, err := imaging.Tensor(options, pattern(4, 2)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	huge := read(t, "rgb.jpg")
	copy(huge[bytes.Index(huge, []byte("\xff\xc0"))+5:], "\xff\xff\xff\xff")
	for want, file := range map[string][]byte{"65535 by 65535": huge, `starts with "%PDF"`: []byte("%PDF")} {
		if _, err := imaging.Decode(bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestDamagedEXIFStillGivesTheImage(t *testing.T) {
	file := read(t, "turned_6.jpg")
	start := bytes.Index(file, []byte("Exif"))
	for i := start; i < start+int(file[start-1])-2; i++ {
		damaged := bytes.Clone(file)
		damaged[i] = 0xff
		if m, err := imaging.Decode(bytes.NewReader(damaged)); err != nil || m.Bounds().Dx()*m.Bounds().Dy() != 35 {
			t.Errorf("with byte %d damaged: %v", i, err)
		}
	}
}
