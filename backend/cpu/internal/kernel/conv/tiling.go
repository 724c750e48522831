package conv

import (
	"iter"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// worthSharing multiply-adds take a core a few microseconds.
const worthSharing = 160_000

// longestTask multiply-adds of whole vectors take a core about 2 ms, for which a cancelled run must wait.
const longestTask = 1 << 23

// fewThreads are not worth the extra work of the finest cuts.
const fewThreads = 4

// overTasks returns a step that shares out tasks which are each worth it.
func overTasks(count int, body backend.Body) backend.Step {
	return func(f *backend.Frame) error {
		f.Parallel(count, 1, body)
		return nil
	}
}

// tiling cuts the rows of each image into even bands, and each band into parts of its channels.
type tiling struct {
	rows, bands     int
	channels, parts int
	unit            int // parts start at multiples of this
}

// tile is one task of a [tiling].
type tile struct {
	band, image  int // the band is numbered through all images
	row, end     int
	part, lo, hi int // lo to hi are the part's channels
}

func (t tiling) tasks(batch int) int { return batch * t.bands * t.parts }

// tallest returns the most rows in a band.
func (t tiling) tallest() int { return ints.CeilDiv(t.rows, t.bands) }

// widest returns the most channels in a part.
func (t tiling) widest() int {
	return min(ints.CeilDiv(ints.CeilDiv(t.channels, t.unit), t.parts)*t.unit, t.channels)
}

func (t tiling) tile(task int) tile {
	band, part, units := task/t.parts, task%t.parts, ints.CeilDiv(t.channels, t.unit)
	return tile{
		band: band, image: band / t.bands, row: band % t.bands * t.rows / t.bands, end: (band%t.bands + 1) * t.rows / t.bands,
		part: part, lo: part * units / t.parts * t.unit, hi: min((part+1)*units/t.parts*t.unit, t.channels),
	}
}

// evenly returns at least so many tasks, up to most, that threads can share alike.
func evenly(tasks, threads, most int) int {
	if tasks > 1 {
		tasks = ints.RoundUp(tasks, min(threads, tasks))
	}
	return max(min(tasks, most), 1)
}

// tiling plans for images of rows that each have so many pixels.
func (f *filter) tiling(threads, batch, rows, width int) tiling {
	const leastPixels, mostPixels, tasksPerThread = 48, 256, 8
	b, pixels := f.groups[0], rows*width
	t := tiling{rows: rows, channels: f.outputs, unit: b.Width()}
	if len(f.groups) > 1 {
		t.unit = b.N
	}
	work := float64(pixels) * float64(b.K) * float64(ints.RoundUp(f.outputs, simd.Current().Lanes()))
	wanted := int(min(work/worthSharing+1, float64(ints.CeilDiv(tasksPerThread*threads, batch))))
	wanted = max(wanted, int(work/float64(longestTask*simd.Current().Lanes())))
	// Every band reads all the weights, so a small image is cut across its channels instead.
	t.bands = evenly(max(ints.CeilDiv(pixels, mostPixels), min(wanted, ints.CeilDiv(threads, batch), pixels/leastPixels)), threads, rows)
	t.parts = evenly(ints.CeilDiv(wanted, t.bands), threads, ints.CeilDiv(f.outputs, t.unit))
	if t.bands*t.parts < min(wanted, ints.CeilDiv(threads, batch)) {
		// Reading the weights more often is better than leaving threads idle.
		bands := ints.CeilDiv(min(wanted, ints.CeilDiv(2*threads, batch)), t.parts)
		t.bands = max(t.bands, min(bands, rows, pixels/gemm.TileRows))
	}
	return t
}

// block is some rows of one panel, or of several.
type block struct{ row, end, lo, hi int }

// share yields one of so many equal shares of a product. Threads could not share a few
// panels alike, so a share has whole panels and some rows of those at its ends.
func (f *filter) share(index, shares, rows int) iter.Seq[block] {
	return func(yield func(block) bool) {
		lanes, width := simd.Current().Lanes(), f.groups[0].Width()
		total := ints.RoundUp(f.outputs, lanes) * rows
		for lo := 0; lo < f.outputs; lo += width {
			hi := min(lo+width, f.outputs)
			rowAt := func(index int) int { return min(max((index*total/shares-lo*rows)/ints.RoundUp(hi-lo, lanes), 0), rows) }
			if b := (block{rowAt(index), rowAt(index + 1), lo, hi}); b.row < b.end && !yield(b) {
				return
			}
		}
	}
}
