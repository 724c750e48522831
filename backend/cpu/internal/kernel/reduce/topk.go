package reduce

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

type topK[T tensor.Number] struct {
	backend.Sig[operator.TopK, func(T, int64) (T, int64)]
}

func (topK[T]) Bind(op operator.TopK, n *backend.Node) (backend.Step, error) {
	l, k := around(n.In[0], op.Axis), around(n.Out[0], op.Axis).size
	r := ranker[T]{l, k, op.Smallest, extremeOf[T](op.Smallest), n.In[0].DType}
	capacity := min(2*k+16, l.size)
	if k < fewEntries { // they stay in order, and each newcomer is put in its place
		capacity = min(k+1, l.size)
	}
	words, extremes := backend.NewWorkerScratch[uint64](n, 2*capacity), backend.NewWorkerScratch[T](n, stripWidth)
	return backend.Split(l.outer*l.inner, float64(l.size+50*k), func(f *backend.Frame, worker, lo, hi int) {
		x, y, places := backend.In[T](f, 0), backend.Out[T](f, 0), backend.Out[int64](f, 1)
		room := unsafe.Slice((*entry)(unsafe.Pointer(&words.Of(f, worker)[0])), capacity)
		pacer := pace.Of(f)
		for line := lo; line < hi; line++ {
			outer, col := line/l.inner, line%l.inner
			from := x[outer*l.size*l.inner+col:]
			for i, e := range r.best(&pacer, from, room, extremes.Of(f, worker)) {
				pacer.Spend(10)
				at := (outer*k+i)*l.inner + col
				y[at] = from[int(e.index)*l.inner]
				if places != nil {
					places[at] = int64(e.index)
				}
			}
		}
	}), nil
}

type ranker[T tensor.Number] struct {
	layout
	k        int
	smallest bool
	extreme  fold[T]
	dtype    tensor.DType
}

// best returns the k best of the line that starts at x, in order. It collects the elements that beat
// a bar; whenever the room is full it keeps the best k, and raises the bar to the worst of those.
func (r *ranker[T]) best(pacer *pace.Pacer, x []T, room []entry, extremes []T) []entry {
	const block = 32
	for i := range room {
		pacer.Spend(3)
		room[i] = entry{r.key(x[i*r.inner]), uint64(i)}
	}
	held := len(room)
	var bar T
	raise := func() {
		arrange(pacer, room, r.k-1, r.k)
		bar, held = x[int(room[r.k-1].index)*r.inner], r.k
	}
	if held < r.size {
		raise()
	}
	for start := len(room); start < r.size; start += block * len(extremes) {
		pacer.Spend(block * len(extremes))
		whole := 0 // the blocks whose extremes are known
		if r.inner == 1 {
			whole = min((r.size-start)/block, len(extremes))
			r.extreme.rows(extremes[:whole], x[start:], block)
		}
		for b := 0; b < len(extremes) && start+b*block < r.size; b++ {
			if b < whole && r.fails(extremes[b], bar) {
				continue
			}
			for i, end := start+b*block, min(start+(b+1)*block, r.size); i < end; i++ {
				if v := x[i*r.inner]; !r.fails(v, bar) {
					room[held] = entry{r.key(v), uint64(i)}
					held++
					if held == len(room) {
						raise()
					}
				}
			}
		}
	}
	arrange(pacer, room[:held], 0, r.k)
	return room[:r.k]
}

// fails reports whether v is certain not to beat the bar. NaN is left to the keys.
func (r *ranker[T]) fails(v, bar T) bool {
	if r.smallest {
		return v >= bar
	}
	return v <= bar
}

// key is less for a better value.
func (r *ranker[T]) key(v T) uint64 {
	const sign = 1 << 63
	var ascending uint64
	switch {
	case r.dtype == tensor.Uint64:
		ascending = uint64(v)
	case r.dtype == tensor.Int64:
		ascending = uint64(v) ^ sign
	case isNaN(v):
		ascending = math.MaxUint64
	case v == 0: // of either sign
		ascending = sign
	default:
		word := math.Float64bits(float64(v))
		ascending = word ^ (uint64(int64(word)>>63) | sign)
	}
	if r.smallest {
		return ascending
	}
	return ^ascending
}

// entry is ordered by its key and then its index, so no two are equal.
type entry struct{ key, index uint64 }

// before returns 1 or 0, without a branch, which would be a coin toss.
func (e entry) before(other entry) int {
	_, borrow := bits.Sub64(e.index, other.index, 0)
	_, borrow = bits.Sub64(e.key, other.key, borrow)
	return int(borrow)
}

// fewEntries is the most that are sorted by insertion.
const fewEntries = 10

// arrange is a quicksort that settles only the places from lo up to hi.
func arrange(pacer *pace.Pacer, entries []entry, lo, hi int) {
	for lo < len(entries) && hi > 0 {
		if len(entries) <= fewEntries {
			sortFew(entries)
			return
		}
		last := len(entries) - 1
		// A hash picks the pivot, so that ordered data is no slower.
		pick, _ := bits.Mul64((entries[0].index+entries[last].key+uint64(last))*0x9e3779b97f4a7c15, uint64(len(entries)))
		pivot, split := entries[pick], 0
		entries[pick] = entries[last]
		for from, to := range pacer.Spans(last, 2) {
			split = partition(entries[:to], from, split, pivot)
		}
		entries[last] = entries[split]
		entries[split] = pivot
		arrange(pacer, entries[:split], lo, hi)
		entries, lo, hi = entries[split+1:], lo-split-1, hi-split-1
	}
}

// partition goes on from an entry, moves those before the pivot to below split, and returns the new split.
func partition(entries []entry, from, split int, pivot entry) int {
	for i := from; i < len(entries); i++ {
		e := entries[i]
		entries[i] = entries[split]
		entries[split] = e
		split += e.before(pivot)
	}
	return split
}

func sortFew(entries []entry) {
	for i, e := range entries {
		for ; i > 0 && e.before(entries[i-1]) != 0; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = e
	}
}
