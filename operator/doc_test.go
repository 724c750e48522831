package operator_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/operator"
)

// TestDocsNameInputsInOrder reads the source, since a program cannot list a package's types.
func TestDocsNameInputsInOrder(t *testing.T) {
	for _, folder := range []string{".", "ml", "moe", "quant"} {
		source, checked := readSource(t, folder), 0
		for name, declared := range source.types {
			signature := source.signature(name)
			if !token.IsExported(name) || name == "Backward" { // whose signature follows its attributes
				continue
			}
			if signature == "" {
				if source.returned(name, "Infer") != nil {
					t.Errorf("%s: found no signature for %s", folder, name)
				}
				continue
			}
			in, out, err := signature.Parse()
			if err != nil {
				t.Fatal(err)
			}
			checked++
			want := describe("Input", in) + " " + describe("Output", out)
			if !strings.HasSuffix(strings.Join(strings.Fields(declared.Doc), " "), want) {
				t.Errorf("%s: the comment of %s must end with: %s", folder, name, want)
			}
		}
		if checked == 0 {
			t.Errorf("%s: found no operator", folder)
		}
	}
}

func describe(noun string, params operator.Params) string {
	if len(params) == 0 {
		return "No inputs."
	}
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
		switch {
		case p.Variadic:
			names[i] += " (repeated)"
		case p.Optional:
			names[i] += " (optional)"
		}
	}
	if len(params) > 1 || params.Variadic() {
		noun += "s"
	}
	return noun + ": " + strings.Join(names, ", ") + "."
}

type packageSource struct {
	types     map[string]*doc.Type
	constants map[string]ast.Expr
}

func readSource(t *testing.T, folder string) packageSource {
	names, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	set, source := token.NewFileSet(), packageSource{map[string]*doc.Type{}, map[string]ast.Expr{}}
	var files []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(set, name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
		for n := range ast.Preorder(file) {
			if spec, ok := n.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				source.constants[spec.Names[0].Name] = spec.Values[0]
			}
		}
	}
	documented, err := doc.NewFromFiles(set, files, folder, doc.AllDecls|doc.PreserveAST)
	if err != nil {
		t.Fatal(err)
	}
	for _, declared := range documented.Types {
		source.types[declared.Name] = declared
	}
	return source
}

// returned gives the first result in the last statement of a type's own method, or nil.
func (s packageSource) returned(name, method string) ast.Expr {
	for _, m := range s.types[name].Methods {
		if m.Name == method {
			body := m.Decl.Body.List
			return body[len(body)-1].(*ast.ReturnStmt).Results[0]
		}
	}
	return nil
}

func (s packageSource) signature(name string) operator.Signature {
	if s.types[name] == nil {
		return ""
	}
	if result := s.returned(name, "Signature"); result != nil {
		return s.evaluate(result)
	}
	return s.promoted(name)
}

// promoted gives the signature that a type has from an embedded field.
func (s packageSource) promoted(name string) operator.Signature {
	if s.types[name] == nil {
		return ""
	}
	switch underlying := s.types[name].Decl.Specs[0].(*ast.TypeSpec).Type.(type) {
	case *ast.Ident:
		return s.promoted(underlying.Name)
	case *ast.StructType:
		for _, field := range underlying.Fields.List {
			if embedded, ok := field.Type.(*ast.Ident); ok && field.Names == nil && s.signature(embedded.Name) != "" {
				return s.signature(embedded.Name)
			}
		}
	}
	return ""
}

func (s packageSource) evaluate(e ast.Expr) operator.Signature {
	switch e := e.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value)
		return operator.Signature(text)
	case *ast.BinaryExpr:
		return s.evaluate(e.X) + s.evaluate(e.Y)
	case *ast.Ident:
		return s.evaluate(s.constants[e.Name])
	case *ast.CallExpr: // such as ArgMax{}.Signature()
		return s.evaluate(e.Fun)
	case *ast.SelectorExpr:
		return s.evaluate(e.X)
	case *ast.CompositeLit:
		return s.signature(e.Type.(*ast.Ident).Name)
	}
	return ""
}
