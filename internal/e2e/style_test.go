package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// hiddenActions returns the statements before a condition or a tag that declare nothing, which a reader takes for part of the test.
func hiddenActions(file *ast.File) (found []ast.Stmt) {
	for node := range ast.Preorder(file) {
		var action ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			action = node.Init
		case *ast.SwitchStmt:
			action = node.Init
		case *ast.TypeSwitchStmt:
			action = node.Init
		}
		assignment, assigns := action.(*ast.AssignStmt)
		if declares := assigns && assignment.Tok == token.DEFINE; action != nil && !declares {
			found = append(found, action)
		}
	}
	return found
}

func TestHiddenActionsAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"if place(g); ok {}":             1,
		"if err = run(); err != nil {}":  1,
		"if n++; n > 1 {}":               1,
		"if a {} else if n += 2; b {}":   1,
		"switch x = next(); x {}":        1,
		"switch step(); x.(type) {}":     1,
		"if err := run(); err != nil {}": 0,
		"switch x := next(); {}":         0,
		"switch x := v.(type) {}":        0,
		"for i = 0; i < n; i++ {}":       0,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func f() {"+statement+"}", 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenActions(file)); got != want {
			t.Errorf("%s: got %d findings, want %d", statement, got, want)
		}
	}
}

// golangci-lint has no rule that sees the assignments too.
func TestNoConditionHidesAnAction(t *testing.T) {
	const root = "../.."
	files := token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) != ".go":
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, action := range hiddenActions(file) {
			t.Errorf("%v: this declares nothing, so give it a line of its own", files.Position(action.Pos()))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
