package onnx_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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
		t.Skipf("%s is absent; see docs/conformance.md", dir)
	} else if err != nil {
		t.Fatal(err)
	}
	folder := os.Getenv("TENON_EXPORTS")
	if folder == "" {
		folder = t.TempDir()
	}
	for _, c := range found {
		t.Run(c.Name(), func(t *testing.T) {
			copied := cases.Case(filepath.Join(folder, c.Name()))
			err := exportCase(c, copied)
			if err == nil {
				err = copied.Check(t.Context(), tenon.Seed(1))
			}
			switch {
			case err == nil:
			case documented(err):
				t.Skip(err)
			case c.Check(t.Context(), tenon.Seed(1)) != nil:
				t.Skip("the original fails too, which TestCases judges:", errors.Join(err, os.RemoveAll(string(copied))))
			default:
				t.Error(err)
			}
		})
	}
}

// exportCase copies a case, with its model exported.
func exportCase(c, to cases.Case) error {
	data, err := os.ReadFile(c.Model())
	if err != nil {
		return err
	}
	model, err := onnx.Import(data, onnx.Options{Importers: builtin.Importers(), External: func(location string) ([]byte, error) {
		return os.ReadFile(filepath.Join(string(c), location))
	}})
	if err != nil {
		return err
	}
	data, err = onnx.Export(model, onnx.ExportOptions{})
	if err != nil {
		return err
	}
	return errors.Join(os.CopyFS(string(to), os.DirFS(string(c))), os.WriteFile(to.Model(), data, 0o666))
}

// documented reports whether an error is for what docs/building.md says has no ONNX form.
func documented(err error) bool {
	missing, ok := errors.AsType[*onnx.ExportError](err)
	if !ok {
		return regexp.MustCompile("is (u?int2|float8e8m0), want a dtype").MatchString(err.Error())
	}
	known := strings.Fields("BitCast CumProd LinearAttention TensorScatter TreeEnsemble Lookup ZipMap NGramCount Resize Backward")
	for name := range missing.Nodes {
		if !slices.ContainsFunc(known, func(suffix string) bool { return strings.HasSuffix(name, suffix) }) {
			return false
		}
	}
	return true
}
