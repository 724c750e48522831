package pool

import "testing"

func TestAWorkerFetchesTheStartOfItsShareOnce(t *testing.T) {
	for _, c := range []struct{ bytes, seat, seats, first, fetched int }{
		{4096, 1, 2, 2048, 2048},
		{8 << 20, 3, 4, 6 << 20, mostAhead},
		{0, 1, 2, 0, 0},
	} {
		var f fetcher
		region := RegionOf(make([]byte, c.bytes))
		f.aim(region, c.seat, c.seats)
		first, fetched := int(f.left.start-region.start), 0
		for f.step() {
			fetched += prefetchBytes
			f.aim(region, c.seat, c.seats) // as after each loop of a step that has no weights
		}
		if first != c.first || fetched != c.fetched {
			t.Errorf("%+v: got %d bytes from %d on", c, fetched, first)
		}
	}
}
