package api

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tenon/tenon"

// declaration is an exported name, or a field or method of one.
type declaration struct {
	pkg          *types.Package
	name, member string
	text         string
	mentions     []string // the types in text, each after its package's name
}

func (d declaration) key() string {
	path := strings.TrimPrefix(d.pkg.Path(), strings.TrimSuffix(module, "tenon"))
	return path + "." + strings.TrimSuffix(d.name+"."+d.member, ".")
}

func (d declaration) line() string { return d.key() + ": " + d.text }

// load returns the declarations of a module's public packages, from what the compiler exports.
func load(t *testing.T, folder string) (all []declaration) {
	list := exec.Command("go", "list", "-C", folder, "-export", "-deps", "-f", "{{.ImportPath}}\t{{.Name}}\t{{.DepOnly}}\t{{.Dir}}\t{{.Export}}", "./...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, name := fields[0], fields[1]
		exports[path] = fields[4]
		if fields[2] == "true" {
			continue
		}
		_, _ = os.ReadDir(fields[3]) // so that go test runs again after a source has changed
		if name == "main" || strings.Contains(path, "/internal") || exports[path] == "" {
			continue
		}
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				all = append(all, declare(pkg.Scope().Lookup(name))...)
			}
		}
	}
	return all
}

// declare returns an object's declaration, and then those of its members, promoted ones too.
func declare(object types.Object) (all []declaration) {
	add := func(member, kind string, of ...types.Type) {
		d := declaration{pkg: object.Pkg(), name: object.Name(), member: member, text: kind}
		for _, t := range of {
			d.describe(t)
		}
		all = append(all, d)
	}
	t := object.Type()
	switch object.(type) {
	case *types.Const:
		add("", "const ", types.Default(t))
		return all
	case *types.Var:
		add("", "var ", t)
		return all
	case *types.Func:
		add("", typeParameters(t), t)
		return all
	}
	kind := "type " + typeParameters(t)
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		add("", kind+"struct")
		for _, name := range fieldNames(underlying) {
			field, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
			if field, ok := field.(*types.Var); ok {
				add(name, "field ", field.Type())
			}
		}
	case *types.Interface:
		// A new method would break those who implement it, so the line lists them all.
		var names []string
		for method := range underlying.Methods() {
			names = append(names, method.Name())
		}
		add("", kind+"interface{"+strings.Join(names, ", ")+"}")
	default:
		add("", kind, underlying)
	}
	receiver := t
	if !types.IsInterface(t) {
		receiver = types.NewPointer(t)
	}
	ofValue := types.NewMethodSet(t)
	for method := range types.NewMethodSet(receiver).Methods() {
		switch name := method.Obj().Name(); {
		case !token.IsExported(name):
		case ofValue.Lookup(nil, name) != nil:
			add(name, "method ", method.Type())
		default:
			add(name, "pointer method ", method.Type())
		}
	}
	return all
}

func fieldNames(s *types.Struct) (names []string) {
	for field := range s.Fields() {
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			names = append(names, fieldNames(inner)...)
		}
		if field.Exported() {
			names = append(names, field.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func typeParameters(t types.Type) string {
	generic, ok := t.(interface{ TypeParams() *types.TypeParamList })
	if !ok || generic.TypeParams().Len() == 0 {
		return ""
	}
	var list []string
	for p := range generic.TypeParams().TypeParams() {
		list = append(list, fmt.Sprint(p, " ", types.TypeString(p.Constraint(), (*types.Package).Name)))
	}
	return "[" + strings.Join(list, ", ") + "] "
}

// describe adds a type to the text, without the names of parameters, which no program depends on.
func (d *declaration) describe(t types.Type) {
	if f, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, f.Params(), f.Results(), f.Variadic())
	}
	// The compiler gives some unnamed results a name such as #rv1.
	source := strings.ReplaceAll(types.TypeString(t, (*types.Package).Name), "#", "")
	expression, err := parser.ParseExpr(source)
	if err != nil {
		panic(err) // the compiler wrote it
	}
	for node := range ast.Preorder(expression) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			d.mentions = append(d.mentions, types.ExprString(node))
		case *ast.FuncType:
			for inner := range ast.Preorder(node) {
				if field, ok := inner.(*ast.Field); ok {
					field.Names = nil
				}
			}
		}
	}
	d.text += types.ExprString(expression)
}
