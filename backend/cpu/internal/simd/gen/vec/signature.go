package vec

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"strings"
)

// signature is a function's name and the layout of its arguments on the stack.
type signature struct {
	name, rest string
	names      []string
	slots      map[string]slot
	size       int
}

type slot struct {
	offset int
	kind   string // the Go type, or "slice"
}

// resultName is what the assembler calls an unnamed result.
const resultName = "ret"

var sizes = map[string]int{"slice": 24, "float32": 4, "int32": 4, "uint32": 4,
	"float64": 8, "int": 8, "int64": 8, "uint64": 8, "uintptr": 8, "unsafe.Pointer": 8}

func parseSignature(declaration string) (signature, error) {
	name, rest, _ := strings.Cut(declaration, "(")
	s := signature{name: name, rest: "(" + rest, slots: map[string]slot{}}
	parsed, err := parser.ParseExpr("func" + s.rest)
	function, ok := parsed.(*ast.FuncType)
	if err != nil || !ok || function.Results.NumFields() > 1 {
		return s, fmt.Errorf("%q is not a declaration with at most one result", declaration)
	}
	for _, field := range function.Params.List {
		for _, ident := range field.Names {
			s.names = append(s.names, ident.Name)
			if err := s.place(ident.Name, field.Type); err != nil {
				return s, err
			}
		}
	}
	if function.Results != nil {
		s.size = roundUp(s.size, 8)
		err = s.place(resultName, function.Results.List[0].Type)
	}
	return s, err
}

func (s *signature) place(name string, typ ast.Expr) error {
	kind := types.ExprString(typ)
	switch {
	case name == "g":
		return fmt.Errorf("%s: the assembler keeps the name g for a register", s.name)
	case strings.HasPrefix(kind, "[]"):
		kind = "slice"
	case strings.HasPrefix(kind, "*"):
		kind = "unsafe.Pointer"
	case sizes[kind] == 0:
		return fmt.Errorf("%s: %s has type %s, want a slice, a pointer or a number of 4 or 8 bytes", s.name, name, kind)
	}
	offset := roundUp(s.size, min(sizes[kind], 8))
	s.slots[name], s.size = slot{offset, kind}, offset+sizes[kind]
	return nil
}

// call returns the statement that passes the arguments on to the function named with suffix.
func (s *signature) call(suffix string) string {
	call := s.name + suffix + "(" + strings.Join(s.names, ", ") + ")"
	if _, ok := s.slots[resultName]; ok {
		return "return " + call
	}
	return call
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

func (k *Kernel) argument(name, part string, offset int) Mem {
	s, ok := k.signature.slots[name]
	if !ok {
		panic(k.signature.name + " has no argument " + name)
	}
	if s.kind == "slice" {
		name += part
	}
	return Mem{symbol: name, offset: s.offset + offset, pseudo: "FP"}
}

// Arg loads an integer or pointer argument, or the address of a slice's first element.
func (k *Kernel) Arg(name string) Int {
	m := k.argument(name, "_base", 0)
	switch k.signature.slots[name].kind {
	case "int32":
		return k.LoadScalar(Int32, m)
	case "uint32":
		return k.LoadScalar(Uint32, m)
	}
	return k.Int(m)
}

// Len loads the length of a slice argument.
func (k *Kernel) Len(name string) Int { return k.Int(k.argument(name, "_len", 8)) }

// FloatArg loads an argument of the element's size into every lane.
func (k *Kernel) FloatArg(name string) Vec { return k.Broadcast(k.argument(name, "", 0)) }

// Result is where the function's result is to be stored.
func (k *Kernel) Result() Mem { return k.argument(resultName, "", 0) }
