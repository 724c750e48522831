package operator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// maxRank is the most dims that a node's output may have, as in NumPy.
const maxRank = 64

// ContainerReader is an operator whose inputs may be sequences, maps or
// optionals. Its Infer checks their kinds, and accepts tensors of unknown rank.
type ContainerReader interface{ ReadsContainers() }

// Infer checks the inputs against op's signature and describes its outputs.
// Absent inputs at the end may be left out.
func Infer(op Operator, in []Info) ([]Info, error) {
	inParams, outParams, err := op.Signature().Parse()
	if err != nil {
		return nil, err
	}
	in, err = checkInputs(op, inParams, in)
	if err != nil {
		return nil, err
	}
	if out := unrankedOutputs(op, inParams, outParams, in); out != nil {
		return out, nil
	}
	inferred, err := op.Infer(in)
	if err != nil {
		return nil, err
	}
	out := make([]Info, len(inferred))
	for i, info := range inferred {
		if info.Rank() > maxRank {
			return nil, fmt.Errorf("the output would have more than %d dims", maxRank)
		}
		out[i] = info.Type()
		for _, d := range info.Shape {
			if n, ok := d.Int(); ok && n < 0 {
				return nil, fmt.Errorf("the output would be %v, want no negative dim", info)
			}
		}
	}
	if follower, ok := op.(ValueInferrer); ok && out[0].tracksValues() {
		if values := follower.InferValues(in, out[0]); len(values) == out[0].Len() {
			out[0].Values = values
		}
	}
	return out, nil
}

// Pad returns in with an absent entry for each optional parameter that it leaves out.
func (p Params) Pad(in []Info) []Info {
	count := len(p)
	if p.Variadic() {
		count--
	}
	if len(in) >= count {
		return in
	}
	padded := make([]Info, count)
	copy(padded, in)
	return padded
}

func checkInputs(op Operator, params Params, in []Info) ([]Info, error) {
	if len(in) > len(params) && !params.Variadic() {
		return nil, fmt.Errorf("got %d inputs, want at most %d", len(in), len(params))
	}
	in = params.Pad(in)
	if len(in) < len(params) && !params.At(len(in)).Optional {
		return nil, fmt.Errorf("input %q is missing", params.At(len(in)).Name)
	}
	_, containers := op.(ContainerReader)
	for i, info := range in {
		switch p := params.At(i); {
		case !info.Present():
			if !p.Optional {
				return nil, fmt.Errorf("input %q is missing", p.Name)
			}
		case info.Kind != KindTensor:
			if !containers {
				return nil, fmt.Errorf("input %q is %v, want a tensor", p.Name, info)
			}
		case p.Variable == "" && info.DType != p.DType && (!info.DType.IsInteger() || !p.DType.IsInteger()):
			return nil, fmt.Errorf("input %q is %v, want %v", p.Name, info, p.DType)
		}
	}
	return in, nil
}

// unrankedOutputs answers for op if an input has no rank and the signature suffices.
func unrankedOutputs(op Operator, inParams, outParams Params, in []Info) []Info {
	if !slices.ContainsFunc(in, func(v Info) bool { return v.Kind == KindTensor && !v.Ranked() }) {
		return nil
	}
	if _, containers := op.(ContainerReader); containers || strings.HasSuffix(string(op.Signature()), anyRank) {
		return nil
	}
	out := make([]Info, len(outParams))
	for o, p := range outParams {
		dtype := p.DType
		for i := 0; i < len(in) && dtype == tensor.Undefined; i++ {
			if inParams.At(i).Variable == p.Variable {
				dtype = in[i].DType
			}
		}
		if dtype == tensor.Undefined || p.Variadic {
			return nil
		}
		out[o] = Unranked(dtype)
	}
	return out
}
