package jpeg2000_test

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/jpeg2000"
)

// pattern is the picture that OpenJPEG 2.5 encoded into the files of testdata. A gray one repeats channel 0.
func pattern(channels ...int) image.Image {
	p := image.NewNRGBA(image.Rect(0, 0, 37, 29))
	for y := range p.Rect.Dy() {
		for x := range p.Rect.Dx() {
			at := func(c int) uint8 { return uint8(x*(3+c) + y*(5-c) + x*y*(c+1)%23 + (x/8+y/8)%2*40) }
			p.SetNRGBA(x, y, color.NRGBA{at(channels[0]), at(channels[1]), at(channels[2]), 0xff})
		}
	}
	return p
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestDecode(t *testing.T) {
	rgb, gray := pattern(0, 1, 2), pattern(0, 0, 0)
	byOpenJPEG := func(name string) image.Image {
		picture, err := png.Decode(bytes.NewReader(read(t, name)))
		if err != nil {
			t.Fatal(err)
		}
		return picture
	}
	for _, c := range []struct {
		name, file string
		want       image.Image
		slack      int
	}{
		{"reversible color", "plain.jp2", rgb, 0},
		{"offset tiles, precincts and layers, by layer", "lrcp.j2k", rgb, 0},
		{"by resolution and layer", "rlcp.j2k", rgb, 0},
		{"by resolution and position", "rpcl.j2k", rgb, 0},
		{"by position", "pcrl.j2k", rgb, 0},
		{"by component", "cprl.j2k", rgb, 0},
		{"tile parts and packet markers", "markers.j2k", gray, 0},
		{"reset, causal, predictable and marked blocks", "styles.j2k", gray, 0},
		{"tiles thinner than their levels", "slivers.j2k", gray, 0},
		{"alpha, and no color transform", "rgba.jp2", rgb, 0},
		{"gray with alpha", "gray_alpha.jp2", gray, 0},
		{"16 bits", "deep.jp2", gray, 0},
		{"irreversible with every pass, as close as OpenJPEG comes", "fine.j2k", rgb, 3},
		{"irreversible in thin tiles", "thin.j2k", byOpenJPEG("thin.png"), 1},
		{"irreversible with few passes", "coarse.jp2", byOpenJPEG("coarse.png"), 1},
		{"reversible with few passes", "cut.jp2", byOpenJPEG("cut.png"), 0},
		{"subsampled sYCC", "subsampled.jp2", byOpenJPEG("subsampled.png"), 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := jpeg2000.Decode(bytes.NewReader(read(t, c.file)))
			if err != nil {
				t.Fatal(err)
			}
			area := c.want.Bounds()
			if got.Bounds() != area {
				t.Fatalf("got an image of %v, want %v", got.Bounds(), area)
			}
			far := func(a, b uint8) bool { return int(max(a, b)-min(a, b)) > c.slack }
			for i := range area.Dx() * area.Dy() {
				x, y := i%area.Dx(), i/area.Dx()
				g, w := got.At(x, y).(color.NRGBA), color.NRGBAModel.Convert(c.want.At(x, y)).(color.NRGBA)
				if far(g.R, w.R) || far(g.G, w.G) || far(g.B, w.B) {
					t.Fatalf("pixel %d,%d is %v, want %v", x, y, g, w)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	// changed overwrites a file from some distance after a marker.
	changed := func(name, marker string, distance int, with string) []byte {
		data := read(t, name)
		copy(data[bytes.Index(data, []byte(marker))+distance:], with)
		return data
	}
	const size, coding = "\xff\x51", "\xff\x52"
	for want, data := range map[string][]byte{
		"arithmetic bypass":           read(t, "bypass.j2k"),
		"a region of interest":        read(t, "region.j2k"),
		"a palette":                   changed("plain.jp2", "colr", 0, "pclr"),
		"color space 12":              changed("plain.jp2", "colr", 10, "\x0c"),
		"want 1 to 134217728 samples": changed("plain.jp2", size, 6, "\x01"),
		"is missing":                  changed("plain.jp2", size, 9, "\xff"),
		"want a byte for each packet": changed("plain.jp2", coding, 6, "\xff"),
		"has 5 components":            changed("plain.jp2", size, 39, "\x05"),
		"unexpected EOF":              read(t, "plain.jp2")[:900],
	} {
		if _, err := jpeg2000.Decode(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestDamagedFileFailsOrHasItsStatedSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"gray_alpha.jp2", "rpcl.j2k", "markers.j2k", "coarse.jp2", "subsampled.jp2"} {
		whole := read(t, name)
		for range 200 {
			data := bytes.Clone(whole)
			for range 1 + random.IntN(3) {
				data[random.IntN(256)] = byte(random.IntN(256) >> random.IntN(8))
			}
			got, err := jpeg2000.Decode(bytes.NewReader(data))
			if size, _ := jpeg2000.DecodeConfig(bytes.NewReader(data)); err == nil && got.Bounds() != image.Rect(0, 0, size.Width, size.Height) {
				t.Fatalf("got an image of %v, want %d by %d", got.Bounds(), size.Width, size.Height)
			}
		}
	}
}
