package operator

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// Differentiable is an operator that has a gradient.
type Differentiable interface {
	// Derivative is asked at load. The zero value says that this form of the
	// operator has no gradient, and it is then decomposed if it can be.
	Derivative(in []Info) Derivative
}

// Derivative says, by the names in a [Signature], what an operator's backward kernels give and read.
type Derivative struct {
	// Reads has a key for each input that has a gradient. It lists the inputs and
	// outputs whose contents that gradient needs; the rest are freed early.
	Reads map[string][]string
	// From lists the outputs after the first whose gradients the kernels take.
	From []string
}

// Backward gives the gradients of the inputs of an operator from those of its outputs.
// The method Backward of graph.Builder makes one.
//
// Its inputs are three lists: the inputs of Of, its outputs, and their
// gradients. An input whose contents no wanted gradient reads is replaced by
// the int64 vector of its dims. An output that none reads is absent, as is a
// gradient that is all zeros. It has an output for each input of Of, absent unless that is Wanted.
type Backward struct {
	Of      Operator
	Inputs  []BackwardInput
	Outputs int // how many Of has
}

// BackwardInput describes an input of the operator that a [Backward] differentiates.
type BackwardInput struct {
	DType    tensor.DType
	Wanted   bool // its gradient is computed
	DimsOnly bool // the node has its dims in its place
}

// Signature implements [Operator]. Alone among operators', it depends on the attributes.
func (op Backward) Signature() Signature {
	if op.Of == nil {
		return "-> gradient:T"
	}
	in, out, err := op.Of.Signature().Parse()
	if err != nil || len(in) == 0 {
		return op.Of.Signature()
	}
	var text strings.Builder
	add := func(prefix string, p Param, marks string) {
		kind := p.Variable
		if kind == "" {
			kind = p.DType.String()
		}
		text.WriteString(prefix + p.Name + ":" + kind + marks + " ")
	}
	for i, input := range op.Inputs {
		switch p := in.At(i); {
		case input.DimsOnly:
			add("dims_of_", Param{Name: p.Name, DType: tensor.Int64}, "!")
		case p.Shaping:
			add("", p, "?!")
		default:
			add("", p, "?")
		}
	}
	for _, prefix := range []string{"", "gradient_of_"} {
		for o := range op.Outputs {
			add(prefix, out.At(o), "?")
		}
	}
	text.WriteString("-> ")
	for i := range op.Inputs {
		add("gradient_of_", in.At(i), "")
	}
	return Signature(text.String() + anyRank)
}

// Forward returns the inputs of Of, given the node's own. Those that are DimsOnly have no contents.
func (op Backward) Forward(in []Info) []Info {
	forward := make([]Info, len(op.Inputs))
	copy(forward, in)
	for i, input := range op.Inputs {
		if !input.DimsOnly {
			continue
		}
		forward[i] = Unranked(input.DType)
		if dims, _ := listOf("dims", in[i]); dims != nil {
			forward[i] = Tensor(input.DType, dims...)
		}
	}
	return forward
}

// Infer implements [Operator].
func (op Backward) Infer(in []Info) ([]Info, error) {
	if op.Of == nil || len(in) != len(op.Inputs)+2*op.Outputs {
		return nil, errors.New("it describes no operator, want one made by graph.Builder.Backward")
	}
	forward := op.Forward(in)
	results, err := Infer(op.Of, forward)
	if err != nil {
		return nil, err
	}
	if len(results) != op.Outputs {
		return nil, fmt.Errorf("it has %d outputs, want %d", op.Outputs, len(results))
	}
	for i, given := range in[len(op.Inputs):] {
		y := results[i%op.Outputs]
		if given.Present() && (given.DType != y.DType || given.Ranked() && y.Ranked() && !mayHaveDims(given, y.Shape...)) {
			return nil, fmt.Errorf("got %v for output %d or its gradient, want %v", given, i%op.Outputs, y)
		}
	}
	gradients := make([]Info, len(op.Inputs))
	for i, input := range op.Inputs {
		if input.Wanted {
			gradients[i] = forward[i]
		}
	}
	return gradients, nil
}

// Operations implements [Coster]: the gradient of each of the first two inputs costs what the operator does.
func (op Backward) Operations(in, out []Info) float64 {
	forward := op.Forward(in)
	results, err := Infer(op.Of, forward)
	if err != nil {
		return 0
	}
	passes := len(slices.DeleteFunc(slices.Clone(out[:min(len(out), 2)]), func(v Info) bool { return !v.Present() }))
	return float64(max(passes, 1)) * Operations(op.Of, forward, results)
}

// reads returns the [Derivative] of an operator whose one differentiable input is x.
func reads(names ...string) Derivative { return Derivative{Reads: map[string][]string{"x": names}} }
