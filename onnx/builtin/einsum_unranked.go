package builtin

import (
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// cutDims is a value's dims before, under and after the ellipsis of its term.
type cutDims struct{ before, under, after *graph.Value }

func (e einsum) cutAtEllipsis(v *graph.Value, text string) cutDims {
	before, after, _ := strings.Cut(text, "...")
	dims, end := e.Apply(operator.Shape{}, v), math.MaxInt
	if after != "" {
		end = -len(after)
	}
	// A Gather, unlike a Slice, has a length that is known at load.
	take := func(first, count int) *graph.Value {
		return e.Apply(operator.Gather{}, dims, e.IntVector(lists.Range(first, first+count)...))
	}
	return cutDims{take(0, len(before)), e.Apply(operator.Slice{}, dims, e.IntVector(len(before)), e.IntVector(end)), take(-len(after), len(after))}
}

// withHidden reshapes v to other dims under its ellipsis.
func (e einsum) withHidden(v *graph.Value, dims cutDims, under ...*graph.Value) *graph.Value {
	target := e.Apply(operator.Concat{}, slices.Concat([]*graph.Value{dims.before}, under, []*graph.Value{dims.after})...)
	return e.Apply(operator.Reshape{AllowZero: true}, v, target)
}

// flattenEllipses serves an equation in which only a run knows how many axes an ellipsis stands for. It broadcasts
// the inputs' hidden axes and makes them one, and returns their dims. For any other equation it returns nil.
func (e einsum) flattenEllipses(texts []string) (hidden *graph.Value) {
	var hiding []int
	for i, text := range texts {
		if strings.Contains(text, "...") && e.In[i].Rank() != len(text)-len("...") {
			hiding = append(hiding, i)
		}
	}
	if !slices.ContainsFunc(hiding, func(i int) bool { return !e.In[i].Ranked() }) {
		return nil
	}
	cuts, common := make([]cutDims, len(texts)), e.Scalar(tensor.Bool, 0)
	for _, i := range hiding {
		cuts[i] = e.cutAtEllipsis(e.In[i], texts[i])
		common = e.Apply(operator.Expand{}, common, cuts[i].under)
	}
	hidden = e.Apply(operator.Shape{}, common)
	for _, i := range hiding {
		v, dims := e.In[i], cuts[i]
		if len(hiding) > 1 {
			missing := e.Apply(operator.Sub{}, e.Apply(operator.Shape{}, hidden), e.Apply(operator.Shape{}, dims.under))
			v = e.withHidden(v, dims, e.Apply(operator.Expand{}, e.IntVector(1), missing), dims.under)
			v = e.Apply(operator.Expand{}, v, e.Apply(operator.Concat{}, hidden, dims.after))
		}
		e.In[i] = e.withHidden(v, dims, e.Apply(operator.ReduceProd{KeepDims: true}, hidden))
	}
	return hidden
}
