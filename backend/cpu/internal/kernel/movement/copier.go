package movement

import (
	"slices"
	"sort"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/operator"
)

// axis is one loop of a move: its count, and the distance between neighbours on each side.
type axis struct{ size, dst, src int }

// move copies a strided pattern of elements from an input to an output.
type move struct {
	out, in  int    // an input that is absent or empty gives zeros
	to, from int    // where the pattern starts
	axes     []axis // outermost first, with the output's distances positive
}

// tileBytes is about the most that a thread moves at a time. Both sides of a transposed tile stay in the first cache.
const tileBytes = 16 << 10

// tiledMove is a move whose two innermost axes are cut into tiles, which are the items of a parallel loop.
type tiledMove struct {
	move
	rows, cols         axis
	tileRows, tileCols int
	across             int // tiles in a row of them
	first, items       int // its share of the loop
}

// copier runs moves that write distinct elements, as one parallel loop.
type copier struct {
	element
	moves        []tiledMove
	items, bytes int
}

func bindStrided(op operator.Operator, n *backend.Node) (backend.Step, error) {
	w := strided.Of(op, n.In, n.Out[0].Dims())
	axes := denseAxes(w.Sizes, w.Sizes)
	for i, step := range w.Steps {
		axes[i].src = step
	}
	return bindMoves(n, move{from: w.First, axes: axes}), nil
}

// bindMoves returns the step that does the moves, whose axes it takes over. If
// they only copy one run of an input to the whole first output, that is a view instead.
func bindMoves(n *backend.Node, moves ...move) backend.Step {
	c := &copier{element: elementOf(n.Out[0].DType), moves: make([]tiledMove, 0, len(moves))}
	for _, m := range moves {
		if n.Out[m.out].Present() && !slices.ContainsFunc(m.axes, func(a axis) bool { return a.size <= 0 }) {
			m.axes = simplify(m.axes)
			if m.isRun() && m.size() == n.Out[m.out].Len() && n.In[m.in].Len() > 0 {
				n.View(m.out, m.in, m.from)
			} else {
				c.add(m)
			}
		}
	}
	if c.items == 0 {
		return nil
	}
	if rows := c.sharedRows(); rows > 0 {
		return backend.Split(rows, float64(c.bytes)/float64(rows)/bytesPerNanosecond, c.runRows)
	}
	return backend.Split(c.items, copyTime(c.bytes/c.items), c.run)
}

const bytesPerNanosecond = 16

// copyTime estimates the nanoseconds that moving some bytes takes.
func copyTime(bytes int) float64 { return 2 + float64(bytes)/bytesPerNanosecond }

// simplify drops axes of size 1 and merges neighbours that make one even walk, in place.
func simplify(axes []axis) []axis {
	kept := axes[:0]
	for _, a := range axes {
		switch last := len(kept) - 1; {
		case a.size == 1:
		case last >= 0 && kept[last].dst == a.dst*a.size && kept[last].src == a.src*a.size:
			kept[last] = axis{kept[last].size * a.size, a.dst, a.src}
		default:
			kept = append(kept, a)
		}
	}
	return kept
}

func (m move) isRun() bool {
	return len(m.axes) == 0 || len(m.axes) == 1 && m.axes[0].dst == 1 && m.axes[0].src == 1
}

func (m move) size() int {
	size := 1
	for _, a := range m.axes {
		size *= a.size
	}
	return size
}

func (c *copier) add(m move) {
	c.bytes += m.size() * c.size()
	t := tiledMove{move: m, rows: axis{1, 0, 0}, cols: axis{1, 1, 1}, first: c.items}
	if last := len(t.axes) - 1; last >= 0 {
		t.cols, t.axes = t.axes[last], t.axes[:last]
	}
	// Pairing the output's densest axis with the input's lets a tile use whole cache lines of both.
	dense := -1
	if t.cols.src > 1 {
		dense = slices.IndexFunc(t.axes, func(a axis) bool { return a.src == 1 })
	}
	room := tileBytes / c.size()
	t.tileCols = min(t.cols.size, room)
	if dense >= 0 {
		const side = 64
		t.rows = t.axes[dense]
		t.axes = slices.Delete(t.axes, dense, dense+1)
		t.tileCols = evenTile(t.cols.size, room/min(t.rows.size, side))
	} else if last := len(t.axes) - 1; last >= 0 {
		t.rows, t.axes = t.axes[last], t.axes[:last]
	}
	t.tileRows = evenTile(t.rows.size, max(room/t.tileCols, 1))
	t.across = ints.CeilDiv(t.cols.size, t.tileCols)
	t.items = t.size() * t.across * ints.CeilDiv(t.rows.size, t.tileRows)
	c.items += t.items
	c.moves = append(c.moves, t)
}

// evenTile returns a tile of about most elements that leaves no sliver of size, in whole vectors if it is wide.
func evenTile(size, most int) int {
	const vector = 16
	tile := ints.CeilDiv(size, max((size+most/2)/most, 1))
	if tile > vector {
		tile = ints.CeilDiv(tile, vector) * vector
	}
	return min(tile, size)
}

// zeroElement has the bytes of any dtype's zero, the empty string's too.
var zeroElement = simd.View[byte](make([]string, 2))

func (c *copier) run(f *backend.Frame, _, lo, hi int) {
	first := 0
	if lo > 0 {
		first = sort.Search(len(c.moves), func(i int) bool { return c.moves[i].first > lo }) - 1
	}
	for i := first; i < len(c.moves) && c.moves[i].first < hi; i++ {
		m := &c.moves[i]
		w := c.walker(f, m)
		w.walk(m.axes, m.items, max(lo-m.first, 0), min(hi-m.first, m.items), m.to, m.from)
	}
}

// sharedRows returns the number of rows, if the moves each take some columns of the same short rows, and otherwise 0.
func (c *copier) sharedRows() int {
	rows := c.moves[0].height().size
	differs := func(m tiledMove) bool { return len(m.axes) > 0 || m.height().size != rows }
	if len(c.moves) < 2 || c.bytes/rows > tileBytes/2 || slices.ContainsFunc(c.moves, differs) {
		return 0
	}
	return rows
}

// height returns the outer axis of a move that has two, or the only one of a move of one column.
func (m *tiledMove) height() axis {
	if m.rows.size == 1 {
		return m.cols
	}
	return m.rows
}

// runRows takes a few rows through every move in turn, so that the cache lines that they share are fetched once.
func (c *copier) runRows(f *backend.Frame, _, lo, hi int) {
	for step := max(tileBytes/(c.bytes/c.moves[0].height().size), 1); lo < hi; lo += step {
		for i := range c.moves {
			m := &c.moves[i]
			w, rows, cols, height := c.walker(f, m), m.rows, m.cols, m.height()
			if rows.size == 1 {
				cols.size = min(step, hi-lo)
			} else {
				rows.size = min(step, hi-lo)
			}
			c.block(w.dst, m.to+lo*height.dst, w.src, m.from+lo*height.src, rows, cols)
		}
	}
}

func (c *copier) walker(f *backend.Frame, m *tiledMove) walker {
	w := walker{c.element, m, backend.Out[byte](f, m.out), backend.In[byte](f, m.in)}
	if w.src == nil {
		w.src = zeroElement
	}
	return w
}

type walker struct {
	element
	m        *tiledMove
	dst, src []byte
}

// walk does items lo to hi of the given number that lie within axes.
func (w *walker) walk(axes []axis, items, lo, hi, to, from int) {
	m := w.m
	switch {
	case len(axes) > 0:
		a, each := axes[0], items/axes[0].size
		for i := lo / each; i*each < hi; i++ {
			w.walk(axes[1:], each, max(lo-i*each, 0), min(hi-i*each, each), to+i*a.dst, from+i*a.src)
		}
	case items == 1:
		w.block(w.dst, to, w.src, from, m.rows, m.cols)
	default:
		for tile := lo; tile < hi; tile++ {
			row := tile / m.across * m.tileRows
			col := tile % m.across * m.tileCols
			rows := m.rows
			cols := m.cols
			rows.size, cols.size = min(m.tileRows, rows.size-row), min(m.tileCols, cols.size-col)
			w.block(w.dst, to+row*rows.dst+col*cols.dst, w.src, from+row*rows.src+col*cols.src, rows, cols)
		}
	}
}

// denseAxes returns the axes of a walk over an output of the given dims, and over an input of others.
func denseAxes(out, in []int) []axis {
	axes := make([]axis, len(out))
	for i, dst, src := len(out)-1, 1, 1; i >= 0; i-- {
		axes[i] = axis{out[i], dst, src}
		dst, src = dst*out[i], src*in[i]
	}
	return axes
}
