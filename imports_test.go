package tenon_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tenon/tenon"

// layers lists the packages so that imports point down. A package is in the layer of
// its nearest listed parent; one under internal counts as part of whatever imports it.
var layers = []string{
	"examples", "cmd", "cli", "bench", "tenonbeam", "serve", "train", "backend/backendtest", "backend/cuda", "backend/opencl", "backend/internal/gpu", ".", "backend/cpu",
	"internal/scheduler", "onnx", "internal/gradient", "internal/standard", "rewrite", "registrar", "backend", "graph", "operator", "text/tokenizer", "imaging", "tensor", "limits",
}

func layerOf(dir string) int {
	for ; !slices.Contains(layers, dir); dir = path.Dir(dir) {
		if !strings.Contains(dir, "/") {
			return -1
		}
	}
	return slices.Index(layers, dir)
}

func TestImportsPointDown(t *testing.T) {
	imports := readImports(t)
	if !slices.Contains(imports["."], "internal/scheduler") {
		t.Fatalf("the root package imports %v, without the scheduler", imports["."])
	}
	for dir, reached := range imports {
		if layerOf(dir) < 0 {
			if !strings.HasPrefix(dir, "internal/") {
				t.Errorf("%s is in no layer", dir)
			}
			continue
		}
		for pending := slices.Clone(reached); len(pending) > 0; pending = pending[1:] {
			if layer := layerOf(pending[0]); layer < 0 {
				pending = append(pending, imports[pending[0]]...)
			} else if layer < layerOf(dir) {
				t.Errorf("%s depends on %s, which is above it", dir, pending[0])
			}
		}
	}
}

// readImports returns the project's packages that each folder imports, under any build tag, tests aside.
func readImports(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		dir := path.Dir(name)
		for _, spec := range file.Imports {
			rest, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if target := path.Clean("." + rest); ours && !slices.Contains(imports[dir], target) {
				imports[dir] = append(imports[dir], target)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}
