//go:build amd64 || arm64

package tenon_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

// The file is sparse, so it takes no room.
func TestExternalDataPastFourGigabytes(t *testing.T) {
	const offset = 5<<30 + 1
	folder := t.TempDir()
	writeFile(t, filepath.Join(folder, "m.onnx"), externalModel("w.bin", offset))
	data, err := os.Create(filepath.Join(folder, "w.bin"))
	if err != nil {
		t.Fatal(err)
	}
	_, err = data.WriteAt([]byte{8, 9}, offset)
	if err := errors.Join(err, data.Close()); err != nil {
		t.Fatal(err)
	}
	model, err := tenon.Open(filepath.Join(folder, "m.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	expectValue(t, runModel(t, model, nil)["y"], tensor.Vector[uint8](8, 9))
}
