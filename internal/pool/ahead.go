package pool

import "unsafe"

// mostAhead bytes of each region may wait in a thread's second cache.
const mostAhead = 256 << 10

// Region is memory that is only ever prefetched, so it need not be kept alive.
type Region struct {
	start uintptr
	Bytes int
}

// RegionOf returns that of data.
func RegionOf(data []byte) Region {
	return Region{uintptr(unsafe.Pointer(unsafe.SliceData(data))), len(data)}
}

// Ahead is the regions that the next loops will read, in order.
type Ahead [3]Region

// fetcher brings in the start of a thread's share of each region, while the thread has nothing else to do.
type fetcher struct {
	whole, left Ahead
}

// aim picks the shares of a seat, but for those that are being fetched already.
func (f *fetcher) aim(ahead *Ahead, seat, seats int) {
	if *ahead == f.whole {
		return
	}
	for i, r := range ahead {
		share := r.Bytes / seats
		left := Region{r.start + uintptr(seat*share), min(share, mostAhead)}
		if i+1 < len(ahead) && f.whole[i+1] == r {
			left = f.left[i+1]
		}
		f.whole[i], f.left[i] = r, left
	}
}

// step fetches a few lines, and reports whether there were any.
func (f *fetcher) step() bool {
	for i := range f.left {
		if r := &f.left[i]; r.Bytes > 0 {
			prefetch(r.start)
			*r = Region{r.start + prefetchBytes, r.Bytes - prefetchBytes}
			return true
		}
	}
	return false
}

// Prefetch asks for the first few lines at p.
func Prefetch[T any](p *T) { prefetch(uintptr(unsafe.Pointer(p))) }

const prefetchBytes = 4 * cacheLine
