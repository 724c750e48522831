// Package broadcast walks operands that are broadcast to one output, a block
// of the output at a time, so that a kernel needs only loops over plain rows:
//
//	walk := broadcast.New(n.Out[0].Shape, n.In[0].Shape, n.In[1].Shape) // in Bind
//	...
//	c := walk.Over(lo, hi)
//	for c.Next() {
//		add(y[c.Start:c.End], broadcast.Full(&c, 0, a, roomA), broadcast.Full(&c, 1, b, roomB))
//	}
//
// Axes that every operand crosses alike are merged. Where the innermost that
// is left is short, a block spans many rows, and an operand that is not laid
// out like the output is expanded into scratch that stays in the first cache.
package broadcast

import (
	"slices"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/tensor"
)

// MaxOperands is the most operands that a walk takes.
const MaxOperands = 8

const (
	maxBlock = 1024 // elements, so that a few rows of them fit in the first cache
	longRow  = 384  // from here on, a call for each row costs less than expanding
	maxPlane = 128  // up to here, the two innermost axes count as one row
)

type axis struct {
	size    int
	strides [MaxOperands]int
}

// Walk is the plan for one set of dims. It does not change once it is made.
type Walk struct {
	cols, rows axis   // the two innermost
	outer      []axis // the others, innermost first

	// Where a row spans several axes, an operand that crosses only some has its offset for each column.
	patterns [MaxOperands][]uint8

	blockCols, blockRows int
	across, down         int // blocks in a row, and in a column of one plane
	blocks               int
}

// New plans a walk. The dims must be numbers, the output must not be empty, and each operand must broadcast to it.
func New(out tensor.Shape, operands ...tensor.Shape) *Walk {
	var few [4]axis
	axes := mergeAxes(few[:0], out, operands)
	for len(axes) < 2 {
		axes = append(axes, axis{size: 1})
	}
	w := &Walk{cols: axes[0]}
	inRow := 1
	for ; inRow+1 < len(axes) && w.cols.size*axes[inRow].size <= maxPlane; inRow++ {
		w.cols.size *= axes[inRow].size
	}
	w.rows, w.outer = axes[inRow], append([]axis(nil), axes[inRow+1:]...)
	for i := range operands {
		w.patterns[i] = patternOf(i, axes[:inRow], w.cols.size)
	}
	w.blockCols, w.blockRows = min(w.cols.size, maxBlock), 1
	if w.cols.size < longRow {
		w.blockRows = min(w.rows.size, maxBlock/w.cols.size)
	}
	w.across = (w.cols.size + w.blockCols - 1) / w.blockCols
	w.down = (w.rows.size + w.blockRows - 1) / w.blockRows
	w.blocks = w.across * w.down
	for _, a := range w.outer {
		w.blocks *= a.size
	}
	return w
}

// mergeAxes appends the axes longer than 1, innermost first.
func mergeAxes(axes []axis, out tensor.Shape, operands []tensor.Shape) []axis {
	passed := [MaxOperands]int{1, 1, 1, 1, 1, 1, 1, 1}
	for back := 1; back <= len(out); back++ {
		var next axis
		next.size, _ = out[len(out)-back].Int()
		if next.size == 1 {
			continue
		}
		last := len(axes) - 1
		continues := last >= 0
		for i, shape := range operands {
			if back <= len(shape) && !shape[len(shape)-back].Is(1) {
				next.strides[i] = passed[i]
				passed[i] *= next.size
			}
			continues = continues && (next.strides[i] == 0) == (axes[last].strides[i] == 0)
		}
		if continues {
			axes[last].size *= next.size
		} else {
			axes = append(axes, next)
		}
	}
	return axes
}

// patternOf returns nil for an operand that crosses all of the axes or none.
func patternOf(operand int, axes []axis, cols int) []uint8 {
	if !slices.ContainsFunc(axes[1:], func(a axis) bool { return (a.strides[operand] == 0) != (axes[0].strides[operand] == 0) }) {
		return nil
	}
	pattern := make([]uint8, 1, cols)
	for _, a := range axes {
		inner := pattern
		for i := 1; i < a.size; i++ {
			for _, offset := range inner {
				pattern = append(pattern, offset+uint8(i*a.strides[operand]))
			}
		}
	}
	return pattern
}

// Blocks returns the number of blocks.
func (w *Walk) Blocks() int { return w.blocks }

// BlockLen returns the most elements that a block has, which is the room that an operand may need.
func (w *Walk) BlockLen() int { return w.blockCols * w.blockRows }

// Cursor is one worker's place in a walk.
type Cursor struct {
	Start, End int // the block's elements in the output

	walk            *Walk
	left            int
	plane, row, col int
	expanded        [MaxOperands]expansion
}

// expansion says what an operand's room holds.
type expansion struct{ offset, count int }

// Over returns a cursor that stands before block lo, and ends before block hi.
func (w *Walk) Over(lo, hi int) Cursor {
	c := Cursor{walk: w, left: hi - lo}
	if lo > 0 {
		c.col = lo % w.across * w.blockCols
		c.row = lo / w.across % w.down * w.blockRows
		c.plane = lo / w.across / w.down
		c.End = (c.plane*w.rows.size+c.row)*w.cols.size + c.col
	}
	c.col -= w.blockCols
	return c
}

// Next moves to the next block, and reports whether there is one.
func (c *Cursor) Next() bool {
	if c.left <= 0 {
		return false
	}
	c.left--
	w := c.walk
	c.col += w.blockCols
	if c.col >= w.cols.size {
		c.col = 0
		c.row += w.blockRows
		if c.row >= w.rows.size {
			c.row = 0
			c.plane++
		}
	}
	c.Start = c.End
	c.End += min(w.blockRows, w.rows.size-c.row) * min(w.blockCols, w.cols.size-c.col)
	return true
}

func (c *Cursor) offset(operand int) int {
	w := c.walk
	offset := c.col*w.cols.strides[operand] + c.row*w.rows.strides[operand]
	rest := c.plane
	for i := 0; rest > 0; i++ {
		a := &w.outer[i]
		if rest < a.size {
			return offset + rest*a.strides[operand]
		}
		offset += rest % a.size * a.strides[operand]
		rest /= a.size
	}
	return offset
}

// Index returns where an operand holds the block's element i. It is slow, and serves rare dtypes.
func (c *Cursor) Index(operand, i int) int {
	w := c.walk
	row := c.offset(operand) + i/w.blockCols*w.rows.strides[operand]
	if pattern := w.patterns[operand]; pattern != nil {
		return row + int(pattern[i%w.blockCols])
	}
	return row + i%w.blockCols*w.cols.strides[operand]
}

// Read returns an operand's elements for the block, or a single one if it stands for them all.
// The room belongs to that operand for as long as the cursor lasts.
func Read[T any](c *Cursor, operand int, data, room []T) []T {
	w, offset, count := c.walk, c.offset(operand), c.End-c.Start
	alongCols, alongRows := w.cols.strides[operand] != 0, w.rows.strides[operand] != 0
	if count <= w.blockCols {
		alongRows = alongCols
	}
	switch pattern := w.patterns[operand]; {
	case pattern != nil:
		if !c.holds(operand, offset) {
			pick(room[:count], data[offset:], pattern, w.rows.strides[operand])
		}
	case alongCols && alongRows:
		return data[offset:][:count]
	case !alongCols && !alongRows:
		return data[offset:][:1]
	case c.holds(operand, offset):
	case alongCols:
		Tile(room[:count], data[offset:][:w.blockCols])
	default:
		repeatEach(room[:count], data[offset:][:count/w.blockCols], w.blockCols)
	}
	return room[:count]
}

// Full is [Read] that always gives as many elements as the block has.
func Full[T any](c *Cursor, operand int, data, room []T) []T {
	row, count := Read(c, operand, data, room), c.End-c.Start
	if len(row) == count {
		return row
	}
	if !c.holds(operand, ^c.offset(operand)) {
		repeatEach(room[:count], row, count)
	}
	return room[:count]
}

// holds reports whether the operand's room already has the block that starts at offset. If not, the caller fills it.
func (c *Cursor) holds(operand, offset int) bool {
	s := &c.expanded[operand]
	if s.offset == offset && s.count >= c.End-c.Start {
		return true
	}
	*s = expansion{offset, c.End - c.Start}
	return false
}

func pick[T any](y, x []T, pattern []uint8, rowStride int) {
	for at := 0; len(y) > 0; at, y = at+rowStride, y[len(pattern):] {
		from, to := x[at:], y[:len(pattern)]
		for i, offset := range pattern {
			to[i] = from[offset]
		}
	}
}

func repeatEach[T any](y, x []T, times int) {
	if unsafe.Sizeof(x[0]) == 4 {
		simd.FillRows(*(*[]float32)(unsafe.Pointer(&y)), times, *(*[]float32)(unsafe.Pointer(&x)), 1, len(x), times)
		return
	}
	for i, v := range x {
		Fill(y[i*times:][:times], v)
	}
}

// Tile repeats a row until y is full. The row may be the start of y.
func Tile[T any](y, row []T) {
	for done := copy(y, row); done < len(y); {
		done += copy(y[done:], y[:done])
	}
}

// Fill sets each element of y to a value.
func Fill[T any](y []T, value T) {
	// Past the first few, doubling lets the runtime's vector copy do the work.
	const byHand, mostAtOnce = 32, 2048
	for i := range y[:min(len(y), byHand)] {
		y[i] = value
	}
	for done := byHand; done < len(y); {
		done += copy(y[done:], y[:min(done, mostAtOnce)])
	}
}
