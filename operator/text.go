package operator

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

var _ = inONNX(StringConcat{}, StringSplit{}, StringNormalizer{}, RegexFullMatch{})

// StringConcat joins each string of a to that of b, with broadcasting.
//
// Inputs: a, b. Output: y.
type StringConcat struct{}

// Signature implements [Operator].
func (StringConcat) Signature() Signature { return "a:string b:string -> y:string" }

// Infer implements [Operator].
func (StringConcat) Infer(in []Info) ([]Info, error) {
	return broadcastAs(tensor.String, in)
}

// InputAxes implements [Separable].
func (StringConcat) InputAxes(in []Info, out OutputAxis) []int { return out.Broadcast(in...) }

// StringSplit cuts each string into parts, which it lays along a new last axis
// that is padded with empty strings, and counts them.
//
// Input: x. Outputs: parts, counts.
type StringSplit struct {
	Delimiter string `onnx:"delimiter"`           // if empty, any run of white space
	MaxSplit  int    `onnx:"maxsplit,default=-1"` // the most cuts in a string; negative for no limit
}

// Signature implements [Operator].
func (StringSplit) Signature() Signature { return "x:string -> parts:string counts:int64" }

// Infer implements [Operator].
func (StringSplit) Infer(in []Info) ([]Info, error) {
	return []Info{Tensor(tensor.String, append(slices.Clone(in[0].Shape), tensor.Unknown())...), in[0].As(tensor.Int64)}, nil
}

// Tokenizer cuts each string into tokens, which it lays along a new last axis that is filled with Pad.
// It has either Pattern or Separators, in RE2's syntax; the longest match wins.
// An input with no strings gets no new axis, and its last dim becomes 0.
//
// Input: x. Output: tokens.
type Tokenizer struct {
	Pattern    string   `onnx:"tokenexp"`             // what a token looks like
	Separators []string `onnx:"separators"`           // what lies between tokens; one empty separator parts all characters
	MinLength  int      `onnx:"mincharnum,default=1"` // tokens with fewer characters are dropped
	Mark       bool     `onnx:"mark"`                 // the tokens of a string start with "\x02" and end with "\x03"
	Pad        string   `onnx:"pad_value"`
}

// Signature implements [Operator].
func (Tokenizer) Signature() Signature { return "x:string -> tokens:string" }

// Infer implements [Operator].
func (op Tokenizer) Infer(in []Info) ([]Info, error) {
	if (op.Pattern == "") == (len(op.Separators) == 0) {
		return nil, fmt.Errorf("got the pattern %q and %d separators, want one or the other", op.Pattern, len(op.Separators))
	}
	x := in[0]
	switch {
	case !x.Sized():
		return []Info{Unranked(tensor.String)}, nil
	case x.Len() == 0:
		return []Info{Tensor(tensor.String, append(slices.Clone(x.Shape[:x.Rank()-1]), tensor.Fixed(0))...)}, nil
	}
	return []Info{Tensor(tensor.String, append(slices.Clone(x.Shape), tensor.Unknown())...)}, nil
}

// StringNormalizer drops the stop words from a [C] or [1 C] tensor, and changes the case
// of the others by Unicode's simple mapping. If none is left it gives one empty string.
//
// Input: x. Output: y.
type StringNormalizer struct {
	StopWords     []string `onnx:"stopwords"`
	CaseSensitive bool     `onnx:"is_case_sensitive"`               // in matching stop words
	Case          string   `onnx:"case_change_action,default=NONE"` // LOWER, UPPER or NONE
}

// Signature implements [Operator].
func (StringNormalizer) Signature() Signature { return "x:string -> y:string" }

// Infer implements [Operator].
func (op StringNormalizer) Infer(in []Info) ([]Info, error) {
	x := in[0]
	switch {
	case op.Case != "LOWER" && op.Case != "UPPER" && op.Case != "NONE":
		return nil, fmt.Errorf("the change of case is %q, want LOWER, UPPER or NONE", op.Case)
	case x.Rank() == 1:
		return []Info{UnknownDims(tensor.String, 1)}, nil
	case x.Rank() == 2 && !Differ(x.Shape[0], tensor.Fixed(1)):
		return []Info{Tensor(tensor.String, tensor.Fixed(1), tensor.Unknown())}, nil
	}
	return nil, fmt.Errorf("the input is %v, want dims [C] or [1 C]", x)
}

// RegexFullMatch tells whether the whole of each string matches Pattern, in RE2's syntax.
//
// Input: x. Output: y.
type RegexFullMatch struct {
	Pattern string `onnx:"pattern"`
}

// Signature implements [Operator].
func (RegexFullMatch) Signature() Signature { return "x:string -> y:bool" }

// Infer implements [Operator].
func (RegexFullMatch) Infer(in []Info) ([]Info, error) { return []Info{in[0].As(tensor.Bool)}, nil }

// InputAxes implements [Separable].
func (RegexFullMatch) InputAxes(in []Info, out OutputAxis) []int { return out.Broadcast(in...) }

// NGramCount counts known n-grams in each row of tokens, [C] or [N C]. It is the heart of TfIdfVectorizer.
//
// Input: tokens. Output: counts.
type NGramCount struct {
	Grams   []NGram
	Columns int // the width of the result
	MaxSkip int // an n-gram is also found with 1 to MaxSkip others between each two of its tokens
}

// NGram is a run of tokens, and the column of [NGramCount] that counts it.
type NGram struct {
	Tokens []int64
	Column int
}

// Signature implements [Operator].
func (NGramCount) Signature() Signature { return "tokens:int64 -> counts:float32" }

// Infer implements [Operator].
func (op NGramCount) Infer(in []Info) ([]Info, error) {
	if rank := in[0].Rank(); rank > 2 {
		return nil, fmt.Errorf("the input is %v, want dims [C] or [N C]", in[0])
	} else if rank == 2 {
		return []Info{Tensor(tensor.Float32, in[0].Shape[0], tensor.Fixed(op.Columns))}, nil
	}
	return []Info{Tensor(tensor.Float32, tensor.Fixed(op.Columns))}, nil
}

// InputAxes implements [Separable].
func (NGramCount) InputAxes(in []Info, out OutputAxis) []int {
	return onlyIf(out.Rank() > 1, out.Batch(in[0]))
}

// MurmurHash3 gives the 32-bit hash of each string's bytes, or of each number's in little-endian order.
//
// Input: x. Output: y.
type MurmurHash3 struct{ Seed uint32 }

// Signature implements [Operator].
func (MurmurHash3) Signature() Signature { return "x:T -> y:uint32; fixed T" }

// Infer implements [Operator].
func (MurmurHash3) Infer(in []Info) ([]Info, error) {
	x := in[0]
	if x.DType != tensor.String && x.DType.Bits() != 32 && x.DType.Bits() != 64 {
		return nil, fmt.Errorf("the input is %v, want strings, or numbers of 32 or 64 bits", x)
	}
	return []Info{x.As(tensor.Uint32)}, nil
}

// InputAxes implements [Separable].
func (MurmurHash3) InputAxes(in []Info, out OutputAxis) []int { return out.Broadcast(in...) }
