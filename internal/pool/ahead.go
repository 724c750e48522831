package pool

import "unsafe"

// mostAhead bytes of a worker's second cache may go to what it will read next.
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

// fetcher brings in the start of a worker's share of a region, while the worker has nothing else to do.
type fetcher struct {
	whole, left Region
}

// aim picks the share of a seat, unless that region is being fetched already.
func (f *fetcher) aim(r Region, seat, seats int) {
	if r != f.whole {
		share := r.Bytes / seats
		f.whole, f.left = r, Region{r.start + uintptr(seat*share), min(share, mostAhead)}
	}
}

// step fetches a few lines, and reports whether there were any.
func (f *fetcher) step() bool {
	if f.left.Bytes <= 0 {
		return false
	}
	prefetch(f.left.start)
	f.left = Region{f.left.start + prefetchBytes, f.left.Bytes - prefetchBytes}
	return true
}

const prefetchBytes = 4 * cacheLine
