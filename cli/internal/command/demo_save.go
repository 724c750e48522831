package command

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon/cli/internal/digits"
	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/internal/npy"
)

// saveDemo writes the demo's model, and its samples as an array, a table and an image.
func saveDemo(w io.Writer, folder string) error {
	const area, pictured = digitSide * digitSide, 7
	samples, err := npy.Decode(digits.Samples)
	if err != nil {
		return err
	}
	table, picture := []byte("digit"), image.NewGray(image.Rect(0, 0, digitSide, digitSide))
	for i := range area {
		table = fmt.Appendf(table, ",p%d", i)
	}
	for i, x := range samples.Floats() {
		if i%area == 0 {
			table = fmt.Appendf(table, "\n%d", i/area)
		}
		table = fmt.Appendf(table, ",%.2g", x)
		if i/area == pictured {
			picture.Pix[i%area] = uint8(255 * min(max(x, 0), 1))
		}
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		return err
	}
	files := map[string][]byte{"digits.onnx": digits.Model, "input_0.npy": digits.Samples, "digits.csv": append(table, '\n'), "digit.png": encoded.Bytes()}
	for name, data := range files {
		if old, err := os.ReadFile(filepath.Join(folder, name)); err == nil && !bytes.Equal(old, data) {
			return fmt.Errorf("%s has another %s, want a folder without one", folder, name)
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := atomicfile.OutputBytes(filepath.Join(folder, name), files[name]); err != nil {
			return err
		}
		fmt.Fprintln(w, "wrote", filepath.Join(folder, name))
	}
	_, err = fmt.Fprintln(w, "Next, in that folder: tenon run digits.onnx digit.png --top 3")
	return err
}
