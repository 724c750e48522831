package tenon_test

import (
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
)

// TestGoSnippetsAreTestedCode wants each Go snippet of the pages to be whole, consecutive lines of a test,
// of an Example that has an output, or of a package that has tests. Spaces and indentation may differ.
func TestGoSnippetsAreTestedCode(t *testing.T) {
	blocks, err := testkit.Snippets(".", "go")
	if err != nil || len(blocks) == 0 {
		t.Fatalf("found %d snippets: %v", len(blocks), err)
	}
	sources := testedSources(t)
	for _, block := range blocks {
		lines := evenSpaces(block.Text)
		if !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, lines) }) {
			t.Errorf("%s: the snippet is no piece of a file that tests run:\n%s", block.Place, block.Text)
		}
	}
}

func evenSpaces(text string) string {
	even := []string{""}
	for line := range strings.Lines(text) {
		even = append(even, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(even, "\n") + "\n"
}

func testedSources(t *testing.T) (sources []string) {
	root := os.DirFS(".")
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" {
			return err
		}
		tests, _ := fs.Glob(root, path.Join(path.Dir(name), "*_test.go"))
		if tests == nil {
			return nil
		}
		source, err := fs.ReadFile(root, name)
		if err == nil && !strings.HasPrefix(string(source), "//go:build ignore") {
			sources = append(sources, evenSpaces(withoutIdleExamples(t, source, tests)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return sources
}

// withoutIdleExamples blanks the Examples that have no output, which go test compiles and never runs,
// unless a test calls them.
func withoutIdleExamples(t *testing.T, source []byte, tests []string) string {
	if !strings.Contains(string(source), "\nfunc Example") {
		return string(source)
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range doc.Examples(file) {
		calls := func(test string) bool {
			text, _ := os.ReadFile(test)
			return strings.Contains(string(text), "\tExample"+example.Name+"()")
		}
		if example.Output == "" && !example.EmptyOutput && !slices.ContainsFunc(tests, calls) {
			clear(source[example.Code.Pos()-file.FileStart : example.Code.End()-file.FileStart])
		}
	}
	return string(source)
}
