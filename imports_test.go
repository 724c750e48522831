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

// layers lists the packages so that imports point down. A package is in the layer of its nearest listed parent.
var layers = []string{
	"api", "examples", "cmd", "cli", "bench", "tenonbeam", "serve", "train", "quantize",
	"text/texttest", "text/embed", "text/classify", "text/generate", "text/internal",
	"backend/backendtest", "backend/cuda", "backend/opencl", "backend/internal/gpu",
	"internal/e2e", "internal/batch", "internal/cases", "internal/codec", "internal/randgraph",
	"internal/testkit",
	".",
	"internal/simdevice", "backend/cpu",
	"scheduler", "onnx", "rewrite/gradient", "rewrite/standard", "rewrite",
	"registrar", "backend", "graph", "internal/opcases", "internal/attribute", "operator",
	"hub", "text/chat", "text/schema", "text/tokenizer", "imaging", "internal/valuediff", "internal/npy", "limits", "tensor",
	"internal/memory", "internal/pool", "internal/atomicfile", "internal/lists",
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
	if !slices.Contains(imports["."], "scheduler") {
		t.Fatalf("the root package imports %v, without the scheduler", imports["."])
	}
	for dir, reached := range imports {
		if layerOf(dir) < 0 {
			t.Errorf("%s is in no layer", dir)
		}
		for _, target := range reached {
			if layerOf(target) < layerOf(dir) {
				t.Errorf("%s imports %s, which is above it", dir, target)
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

// The CPU backend has no way in that another backend lacks.
func TestTheCPUBackendCouldBeAnotherModule(t *testing.T) {
	const cpu = "backend/cpu"
	checked := 0
	for dir, reached := range readImports(t) {
		if !strings.HasPrefix(dir+"/", cpu+"/") {
			continue
		}
		checked++
		for _, target := range reached {
			if !strings.HasPrefix(target, cpu+"/") && slices.Contains(strings.Split(target, "/"), "internal") {
				t.Errorf("%s imports %s, which no other module may", dir, target)
			}
		}
	}
	if checked == 0 {
		t.Errorf("no package is in %s", cpu)
	}
}
