package tenon_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/onnx/builtin"
)

// TestExportedCases exports what each stored case imports as, and runs that against the case's answers.
// With TENON_EXPORTS set to a folder, it leaves the exported cases there for scripts/check_exports.py.
func TestExportedCases(t *testing.T) {
	for _, suite := range []string{"onnx", "real", "faults"} {
		t.Run(suite, func(t *testing.T) { exportSuite(t, filepath.Join(cases.Cache(), suite)) })
	}
}

func exportSuite(t *testing.T, dir string) {
	found, err := cases.Find(dir)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("%s is absent; see %s", dir, exceptionsPage)
	}
	folder, excepted, exported := os.Getenv("TENON_EXPORTS"), exceptions(t), 0
	if folder == "" {
		folder = t.TempDir()
	}
	for _, c := range found {
		if excepted[c.Name()] {
			continue
		}
		t.Run(c.Name(), func(t *testing.T) {
			data := exportCase(t, c)
			copied := cases.Case(filepath.Join(folder, c.Name()))
			if err := errors.Join(os.CopyFS(string(copied), os.DirFS(string(c))), os.WriteFile(copied.Model(), data, 0o666)); err != nil {
				t.Fatal(err)
			}
			if err := copied.Check(t.Context(), tenon.Seed(1)); err != nil {
				t.Error(err)
			}
			exported++
		})
	}
	t.Logf("exported %d of %d cases", exported, len(found))
}

func exportCase(t *testing.T, c cases.Case) []byte {
	data, err := os.ReadFile(c.Model())
	if err != nil {
		t.Fatal(err)
	}
	model, err := onnx.Import(data, onnx.Options{Importers: builtin.Importers(), External: func(location string) ([]byte, error) {
		return os.ReadFile(filepath.Join(string(c), location))
	}})
	if err != nil {
		t.Fatal(err)
	}
	data, err = onnx.Export(model, onnx.ExportOptions{})
	if _, ok := errors.AsType[*onnx.ExportError](err); ok || err != nil && strings.Contains(err.Error(), "want a dtype that opset") {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return data
}
