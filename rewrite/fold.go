package rewrite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

const (
	// A folded node may give foldGrowth times the bytes that it reads, as when
	// 4-bit weights become floats, and foldAllowance more.
	foldGrowth    = 8
	foldAllowance = 16 << 20
)

// fold replaces the outputs of n by constants if they are known or can be computed now.
func (p *pass) fold(n *graph.Node) bool {
	if first := n.Out[0]; first.Values != nil && first.Used() {
		if t := KnownContents(first.Info); t != nil {
			p.replace(first, &graph.Value{Info: operator.Constant(t)})
			return true
		}
	}
	if p.evaluate == nil || !Foldable(n) || p.unfoldable[n] || !p.worthFolding(n) {
		return false
	}
	results, err := p.evaluate(n)
	if err != nil {
		p.unfoldable[n] = true // planning or running will report it
		if past, ok := errors.AsType[*limits.Error](err); ok {
			p.Report.Declined[fmt.Sprint("folding at ", n)] = past.Error()
		}
		return false
	}
	for i, v := range n.Out {
		if v.Used() {
			p.replace(v, &graph.Value{Info: operator.Constant(results[i])})
		}
	}
	return true
}

// KnownContents returns the tensor that info describes, if all its elements are known.
func KnownContents(info operator.Info) *tensor.Tensor {
	if info.Const != nil {
		return info.Const
	}
	values, ok := info.Ints()
	if !ok {
		return nil
	}
	t := tensor.Vector(lists.Convert[int64](values)...).Reshape(info.Dims()...)
	if info.DType != tensor.Int64 {
		t, _ = tensor.Cast(t, info.DType) // integers and bools always convert
	}
	return t
}

// Foldable reports whether n always gives the same result, because it reads only constants.
func Foldable(n *graph.Node) bool {
	return n.Bodies == nil && !operator.IsRandom(n.Op) &&
		!slices.ContainsFunc(n.In, func(v *graph.Value) bool { return v != nil && v.Const == nil })
}

func (p *pass) worthFolding(n *graph.Node) bool {
	if _, late := n.Op.(operator.LateFolder); (late || WidensWeight(n)) && !p.foldLate {
		return false
	}
	if slices.ContainsFunc(n.Out, func(v *graph.Value) bool { return v.Kind != operator.KindTensor && v.Present() }) {
		return false
	}
	return totalBytes(n.Out) <= foldGrowth*totalBytes(n.In)+foldAllowance
}

// WidensWeight reports whether n casts a constant matrix of 16-bit floats to float32.
// Such a node is folded late, so that a product can take the narrow weight first.
func WidensWeight(n *graph.Node) bool {
	cast, ok := n.Op.(operator.Cast)
	if !ok || cast.To != tensor.Float32 {
		return false
	}
	w := n.In[0]
	return w.Const != nil && w.Rank() == 2 && (w.DType == tensor.Float16 || w.DType == tensor.BFloat16)
}

func totalBytes(values []*graph.Value) (total float64) {
	for _, v := range values {
		if v != nil && v.Sized() {
			total += float64(limits.Bytes(v.DType, v.Dims()))
		}
	}
	return total
}
