package operator

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/tensor"
)

// Signature lists an operator's inputs and outputs, each as name:type:
//
//	x:T w:T bias:T? -> y:T
//	data:T shape:int64! -> y:T
//	x:T scale:S zero:Q? -> y:Q; fixed Q
//	parts:T... -> y:T
//
// A type is a dtype, or a variable that starts with a capital. After it come:
//
//   - ? if the input is optional. Any output may be left out.
//   - ! if the input's contents decide dims. Infer may find them unknown at
//     load, but they are in [Info.Const] by the time that a kernel is bound.
//   - ... if the last input or output repeats. With ? an input may repeat zero times.
//
// Where no kernel has the exact dtypes, a parameter may be widened without loss
// and an output cast back. Variables listed after "; fixed" never are, because
// the result depends on their width.
//
// One that ends with "; any rank" says that Infer accepts tensors of unknown rank.
// Any other operator is spared them where its signature gives the outputs' number
// and dtypes; one whose signature does not must accept them too.
type Signature string

const anyRank = "; any rank"

// Param is one input or output of a [Signature].
type Param struct {
	Name     string
	Variable string       // empty if DType is set
	DType    tensor.DType // Undefined if Variable is set
	Optional bool
	Variadic bool
	Shaping  bool // its contents decide dims
	Fixed    bool // it is never widened
}

// Params is the inputs or the outputs of a [Signature].
type Params []Param

// At returns the parameter that argument i fills.
func (p Params) At(i int) Param { return p[min(i, len(p)-1)] }

// Variadic reports whether the last parameter repeats.
func (p Params) Variadic() bool { return len(p) > 0 && p[len(p)-1].Variadic }

type parsedSignature struct {
	in, out Params
	err     error
}

var parsedSignatures sync.Map

// Parse returns the parameters, which the caller must not change.
func (s Signature) Parse() (in, out Params, err error) {
	cached, ok := parsedSignatures.Load(s)
	if !ok {
		cached, _ = parsedSignatures.LoadOrStore(s, s.parse())
	}
	p := cached.(*parsedSignature)
	return p.in, p.out, p.err
}

func (s Signature) parse() *parsedSignature {
	params, fixed, _ := strings.Cut(strings.TrimSuffix(string(s), anyRank), "; fixed ")
	inputs, outputs, _ := strings.Cut(params, "->")
	in, inOK := parseParams(inputs, strings.Fields(fixed))
	out, outOK := parseParams(outputs, strings.Fields(fixed))
	if !inOK || !outOK || len(out) == 0 {
		return &parsedSignature{err: fmt.Errorf("the signature is %q, want one like %q", s, "x:T bias:T? -> y:T")}
	}
	return &parsedSignature{in: in, out: out}
}

func parseParams(list string, fixed []string) (Params, bool) {
	var params Params
	for field := range strings.FieldsSeq(list) {
		name, marked, _ := strings.Cut(field, ":")
		kind := strings.TrimRight(marked, "?!.")
		if kind == "" || params.Variadic() {
			return nil, false
		}
		p := Param{
			Name:     name,
			Optional: strings.Contains(marked, "?"),
			Shaping:  strings.Contains(marked, "!"),
			Variadic: strings.Contains(marked, "..."),
			Fixed:    slices.Contains(fixed, kind),
		}
		var err error
		if kind[0] >= 'A' && kind[0] <= 'Z' {
			p.Variable = kind
		} else {
			p.DType, err = tensor.ParseDType(kind)
			if err != nil {
				return nil, false
			}
		}
		params = append(params, p)
	}
	return params, true
}
