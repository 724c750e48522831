package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// listed is what go list says of a package.
type listed struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string
	DepOnly         bool
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// Checking types takes seconds, where compiling for another system takes minutes.
func TestTheCodeChecksForOtherSystems(t *testing.T) {
	for system, pattern := range map[string]string{"windows/amd64": "./...", "darwin/arm64": "./...", "js/wasm": "."} {
		t.Run(system, func(t *testing.T) {
			goos, goarch, _ := strings.Cut(system, "/")
			list := exec.CommandContext(t.Context(), "go", "list", "-C", "../..", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap,DepOnly", pattern)
			list.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
			list.Stderr = t.Output()
			out, err := list.Output()
			check(t, err)
			checked := map[string]*types.Package{"unsafe": types.Unsafe}
			for packages := json.NewDecoder(bytes.NewReader(out)); packages.More(); {
				var p listed
				check(t, packages.Decode(&p))
				if checked[p.ImportPath] == nil {
					checked[p.ImportPath] = checkTypes(t, p, goarch, checked)
				}
			}
			if checked["github.com/tenon/tenon"] == nil {
				t.Error("the root package was not checked")
			}
		})
	}
}

func checkTypes(t *testing.T, p listed, goarch string, checked map[string]*types.Package) *types.Package {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		check(t, err)
		files = append(files, file)
	}
	config := types.Config{
		IgnoreFuncBodies: p.DepOnly,
		Sizes:            types.SizesFor("gc", goarch),
		Importer: importerFunc(func(path string) (*types.Package, error) {
			return checked[cmp.Or(p.ImportMap[path], path)], nil // go list puts a package after its imports
		}),
	}
	result, err := config.Check(p.ImportPath, positions, files, nil)
	check(t, err)
	return result
}
