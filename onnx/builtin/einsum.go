package builtin

import (
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
)

// labels names the axes of a term. A letter stands for itself, and the axes
// under an ellipsis are numbered -1, -2 and so on from its end.
type labels []rune

// within returns those of l that are in other, and those that are not.
func (l labels) within(other labels) (in, out labels) {
	for _, label := range l {
		if slices.Contains(other, label) {
			in = append(in, label)
		} else {
			out = append(out, label)
		}
	}
	return in, out
}

// places returns where each of wanted is in l.
func (l labels) places(wanted labels) []int {
	return lists.Map(wanted, func(label rune) int { return slices.Index(l, label) })
}

// term is an operand of Einsum, or what has been made of several.
type term struct {
	*graph.Value
	labels labels
}

// einsum decomposes an equation into transposes, sums and products, from left to right.
type einsum struct{ *onnx.Node }

func importEinsum(n *onnx.Node) {
	e := einsum{n}
	equation := strings.ReplaceAll(n.Text("equation", ""), " ", "")
	left, right, explicit := strings.Cut(equation, "->")
	texts := strings.Split(left, ",")
	if len(texts) != len(n.In) {
		n.Failf("the equation %q has %d terms, want one for each of %d inputs", equation, len(texts), len(n.In))
	}
	if !n.Need(len(texts)) {
		return
	}
	if !explicit {
		right = implicitOutput(left)
	}
	hidden := e.flattenEllipses(texts)
	terms, output := e.parse(texts, right)
	if n.Err() != nil {
		return
	}
	result := e.diagonals(terms[0])
	for i := 1; i < len(terms) && n.Err() == nil; i++ {
		needed := slices.Clone(output)
		for _, later := range terms[i+1:] {
			needed = append(needed, later.labels...)
		}
		result = e.contract(result, e.diagonals(terms[i]), needed)
	}
	y := e.arrange(e.sum(result, output), output).Value
	if hidden != nil && strings.Contains(right, "...") {
		y = e.withHidden(y, e.cutAtEllipsis(y, right), hidden)
	}
	n.Return(y)
}

// implicitOutput returns the hidden axes, and then in order the letters that occur once.
func implicitOutput(left string) string {
	once := slices.DeleteFunc([]rune(left), func(r rune) bool { return r == ',' || r == '.' || strings.Count(left, string(r)) > 1 })
	slices.Sort(once)
	return "..." + string(once)
}

func (e einsum) parse(texts []string, right string) (terms []term, output labels) {
	counts, broadcast := map[rune]int{}, 0
	for i, text := range texts {
		v := e.In[i]
		if !strings.Contains(text, "...") {
			v = ofRank(e.Node, v, len(text))
		}
		hidden := max(v.Rank()-len(strings.Replace(text, "...", "", 1)), 0)
		t := term{v, e.parseLabels(text, hidden)}
		if len(t.labels) != v.Rank() {
			e.Failf("the term %q does not name the axes of %v", text, v.Info)
		}
		for _, label := range t.labels {
			counts[label]++
		}
		terms, broadcast = append(terms, t), max(broadcast, hidden)
	}
	output = e.parseLabels(right, broadcast)
	for i, label := range output {
		if counts[label] == 0 || slices.Index(output, label) != i {
			e.Failf("the output %q has %q, want each label at most once and from an input", right, label)
		}
	}
	return terms, output
}

func (e einsum) parseLabels(text string, hidden int) labels {
	before, after, hasEllipsis := strings.Cut(text, "...")
	if strings.ContainsFunc(before+after, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') }) {
		e.Failf("the term is %q, want letters and at most one ellipsis", text)
	}
	all := labels(before)
	for ; hasEllipsis && hidden > 0; hidden-- {
		all = append(all, rune(-hidden))
	}
	return append(all, labels(after)...)
}

func (e einsum) transpose(v *graph.Value, order []int) *graph.Value {
	if slices.IsSorted(order) {
		return v
	}
	return e.Apply(operator.Transpose{Perm: order}, v)
}

// reshapeEnd keeps the first axes of v and gives the rest other dims.
func (e einsum) reshapeEnd(v *graph.Value, kept int, dims ...int) *graph.Value {
	return e.Apply(operator.Reshape{}, v, e.IntVector(append(make([]int, kept), dims...)...))
}

// arrange orders the axes of t by the wanted labels, with an axis of size 1 for each that t lacks.
func (e einsum) arrange(t term, wanted labels) term {
	present, missing := wanted.within(t.labels)
	v := e.transpose(t.Value, t.labels.places(present))
	if len(missing) > 0 {
		v = e.Apply(operator.Unsqueeze{}, v, e.IntVector(wanted.places(missing)...))
	}
	return term{v, wanted}
}

// sum adds along the axes whose labels are not needed.
func (e einsum) sum(t term, needed labels) term {
	kept, summed := t.labels.within(needed)
	if len(summed) == 0 {
		return t
	}
	return term{e.Apply(operator.ReduceSum{}, t.Value, e.IntVector(t.labels.places(summed)...)), kept}
}

// diagonals leaves one axis for each label: the diagonal of a d by d matrix is every (d+1)th element.
func (e einsum) diagonals(t term) term {
	for second, label := range t.labels {
		first := slices.Index(t.labels, label)
		if first == second || e.Err() != nil {
			continue
		}
		if operator.Differ(t.Shape[first], t.Shape[second]) {
			e.Failf("%q names axes %d and %d of %v, want them equal", label, first, second, t.Info)
		}
		var order []int
		var rest labels
		for axis, other := range t.labels {
			if axis != first && axis != second {
				order, rest = append(order, axis), append(rest, other)
			}
		}
		square := e.transpose(t.Value, append(order, first, second))
		dims := func(axes ...int) *graph.Value {
			return e.Apply(operator.Gather{}, e.Apply(operator.Shape{}, square), e.IntVector(axes...))
		}
		if !t.Shape[first].Same(t.Shape[second]) {
			square = e.Apply(operator.Expand{}, square, dims(-1, -2)) // so that a run refuses axes that do not fit each other
		}
		size, flat := dims(-1), e.reshapeEnd(square, len(rest), -1)
		step := e.Apply(operator.Add{}, size, e.IntVector(1))
		v := e.Apply(operator.Slice{}, flat, e.IntVector(0), e.IntVector(math.MaxInt), e.IntVector(-1), step)
		return e.diagonals(term{v, append(rest, label)})
	}
	return t
}

// stretch broadcasts t along a summed label to its size in other, if only a run can tell that t's is not 1.
func (e einsum) stretch(t, other term, label rune) term {
	if e.Err() != nil {
		return t
	}
	axis, otherAxis := slices.Index(t.labels, label), slices.Index(other.labels, label)
	if _, fixed := t.Shape[axis].Int(); fixed || t.Shape[axis].Same(other.Shape[otherAxis]) {
		return t
	}
	size := e.Apply(operator.Gather{}, e.Apply(operator.Shape{}, other.Value), e.IntVector(otherAxis))
	ones := e.IntVector(slices.Repeat([]int{1}, len(t.labels)-1-axis)...)
	return term{e.Apply(operator.Expand{}, t.Value, e.Apply(operator.Concat{}, size, ones)), t.labels}
}

// contract multiplies two terms, and adds along the labels that are not needed.
func (e einsum) contract(a, b term, needed labels) term {
	shared, _ := a.labels.within(b.labels)
	_, inner := shared.within(needed)
	// An axis of size 1 broadcasts, so its partner can be summed alone.
	inner = slices.DeleteFunc(inner, func(label rune) bool {
		return e.Err() != nil || a.Shape[slices.Index(a.labels, label)].Is(1) || b.Shape[slices.Index(b.labels, label)].Is(1)
	})
	a, b = e.sum(a, slices.Concat(needed, inner)), e.sum(b, slices.Concat(needed, inner))
	for _, label := range inner {
		a = e.stretch(a, b, label)
		b = e.stretch(b, a, label)
	}
	shared, rows := a.labels.within(b.labels)
	_, columns := b.labels.within(a.labels)
	if len(inner) == 0 {
		all := slices.Concat(a.labels, columns)
		return term{e.Apply(operator.Mul{}, e.arrange(a, all).Value, e.arrange(b, all).Value), all}
	}
	_, batch := shared.within(inner)
	if len(batch) == 0 && len(columns) > 0 && b.Len() > 0 {
		return e.project(a, b, rows, inner, columns)
	}
	// The last free label of each side is its matrix's; the others broadcast as batch axes.
	const noRow, noColumn = '<', '>'
	last := func(free labels, placeholder rune) rune {
		if len(free) == 0 {
			return placeholder
		}
		batch = append(batch, free[:len(free)-1]...)
		return free[len(free)-1]
	}
	row, column := last(rows, noRow), last(columns, noColumn)
	matrices := func(t term, free rune) *graph.Value {
		v := e.arrange(t, slices.Concat(batch, labels{free}, inner)).Value
		if len(inner) > 1 {
			v = e.reshapeEnd(v, len(batch)+1, -1)
		}
		return v
	}
	y := term{e.Apply(operator.MatMul{TransposeB: true}, matrices(a, row), matrices(b, column)), append(batch, row, column)}
	if placeholders, others := y.labels.within(labels{noRow, noColumn}); len(placeholders) > 0 {
		y = term{e.Apply(operator.Squeeze{}, y.Value, e.IntVector(y.labels.places(placeholders)...)), others}
	}
	return y
}

// project is contract for a second term of known dims that can become one matrix, as a layer's weight does.
func (e einsum) project(a, b term, rows, inner, columns labels) term {
	x, w := e.arrange(a, slices.Concat(rows, inner)).Value, e.arrange(b, slices.Concat(inner, columns)).Value
	if e.Err() != nil {
		return a
	}
	depth, _ := w.Shape[:len(inner)].Size().Int()
	if len(inner) > 1 {
		x = e.reshapeEnd(x, len(rows), depth)
	}
	y := e.Apply(operator.MatMul{}, x, e.reshapeEnd(w, 0, depth, -1))
	if len(columns) > 1 {
		y = e.reshapeEnd(y, len(rows), w.Dims()[len(inner):]...)
	}
	return term{y, slices.Concat(rows, columns)}
}
