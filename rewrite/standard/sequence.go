package standard

import (
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// maxKnownItems is the length of the longest sequence that is followed item by item.
const maxKnownItems = 256

// sequenceRules reduce each sequence of known items to a SequenceConstruct, and then read its inputs instead.
func sequenceRules() []rewrite.Rule {
	const name = "follow a container's items"
	return []rewrite.Rule{
		rewrite.On(name, rewrite.Canonical, constructFromSplit),
		rewrite.On(name, rewrite.Canonical, constructFromInsert),
		rewrite.On(name, rewrite.Canonical, constructFromErase),
		rewrite.On(name, rewrite.Canonical, readKnownItem),
		rewrite.On(name, rewrite.Canonical, countKnownItems),
		rewrite.On(name, rewrite.Canonical, concatKnownItems),
		rewrite.On(name, rewrite.Canonical, readKnownContent),
		rewrite.On(name, rewrite.Canonical, testKnownContent),
	}
}

// knownItems returns a new slice of the values that a sequence holds.
func knownItems(sequence *graph.Value) ([]*graph.Value, bool) {
	if n, _, ok := rewrite.MadeBy[operator.SequenceConstruct](sequence); ok {
		return slices.Clone(n.In), true
	}
	_, _, empty := rewrite.MadeBy[operator.SequenceEmpty](sequence)
	return nil, empty
}

// knownPosition returns a position, or last if it is absent, as a place from 0 to last among count items.
func knownPosition(position *graph.Value, count, last int) (int, bool) {
	if position == nil {
		return last, last >= 0
	}
	values, known := position.Ints()
	if !known || len(values) != 1 || values[0] < -count || values[0] > last {
		return 0, false
	}
	if values[0] < 0 {
		return values[0] + count, true
	}
	return values[0], true
}

func constructFromSplit(e *rewrite.Editor, n *graph.Node, op operator.SplitToSequence) {
	x, given := n.In[0], n.Input(1)
	axis, err := x.Axis(op.Axis)
	if err != nil {
		return
	}
	sizes := given
	if given == nil || given.Rank() == 0 {
		sizes = evenSizes(e, x.Shape[axis], given)
	}
	if sizes == nil || sizes.Len() < 1 || sizes.Len() > maxKnownItems {
		return
	}
	items := slices.Clone(e.Add(operator.Split{Axis: axis, Parts: sizes.Len()}, x, sizes).Out)
	for i := 0; given == nil && !op.KeepAxis && i < len(items); i++ {
		items[i] = e.Apply(operator.Squeeze{}, items[i], e.IntVector(axis))
	}
	e.Replace(n.Out[0], e.Apply(operator.SequenceConstruct{}, items...))
}

// evenSizes returns the sizes of parts of the given size, or of 1 if it is absent, if they are known.
func evenSizes(e *rewrite.Editor, whole tensor.Dim, given *graph.Value) *graph.Value {
	each := []int{1}
	if given != nil {
		each, _ = given.Ints()
	}
	left, fixed := whole.Int()
	if !fixed || len(each) != 1 || each[0] < 1 || left/each[0] > maxKnownItems {
		return nil
	}
	var sizes []int
	for ; left > 0; left -= each[0] {
		sizes = append(sizes, min(left, each[0]))
	}
	return e.IntVector(sizes...)
}

func constructFromInsert(e *rewrite.Editor, n *graph.Node, _ operator.SequenceInsert) {
	items, known := knownItems(n.In[0])
	if at, valid := knownPosition(n.Input(2), len(items), len(items)); known && valid && len(items) < maxKnownItems {
		e.Replace(n.Out[0], e.Apply(operator.SequenceConstruct{}, slices.Insert(items, at, n.In[1])...))
	}
}

func constructFromErase(e *rewrite.Editor, n *graph.Node, _ operator.SequenceErase) {
	items, _ := knownItems(n.In[0])
	if at, valid := knownPosition(n.Input(1), len(items), len(items)-1); valid && len(items) > 1 {
		e.Replace(n.Out[0], e.Apply(operator.SequenceConstruct{}, slices.Delete(items, at, at+1)...))
	}
}

func readKnownItem(e *rewrite.Editor, n *graph.Node, _ operator.SequenceAt) {
	items, _ := knownItems(n.In[0])
	if at, valid := knownPosition(n.In[1], len(items), len(items)-1); valid {
		e.Replace(n.Out[0], items[at])
	}
}

func countKnownItems(e *rewrite.Editor, n *graph.Node, _ operator.SequenceLength) {
	if items, known := knownItems(n.In[0]); known {
		e.Replace(n.Out[0], e.Scalar(tensor.Int64, float64(len(items))))
	}
}

func concatKnownItems(e *rewrite.Editor, n *graph.Node, op operator.ConcatFromSequence) {
	items, _ := knownItems(n.In[0])
	for i := 0; op.NewAxis && i < len(items); i++ {
		items[i] = e.Apply(operator.Unsqueeze{}, items[i], e.IntVector(op.Axis))
	}
	if len(items) > 0 {
		e.Replace(n.Out[0], e.Apply(operator.Concat{Axis: op.Axis}, items...))
	}
}

func readKnownContent(e *rewrite.Editor, n *graph.Node, _ operator.OptionalGetElement) {
	if n.In[0].Kind != operator.KindOptional {
		e.Replace(n.Out[0], n.In[0])
	} else if inner, _, ok := rewrite.MadeBy[operator.Optional](n.In[0]); ok && inner.Input(0) != nil {
		e.Replace(n.Out[0], inner.In[0])
	}
}

func testKnownContent(e *rewrite.Editor, n *graph.Node, _ operator.OptionalHasElement) {
	if inner, _, ok := rewrite.MadeBy[operator.Optional](n.Input(0)); ok {
		e.Replace(n.Out[0], e.Constant(tensor.Scalar(inner.Input(0) != nil)))
	}
}
