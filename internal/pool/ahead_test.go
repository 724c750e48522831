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
		ahead := []Ahead{{1: region}, {region}}
		f.aim(&ahead[0], c.seat, c.seats)
		first, fetched := int(f.left[1].start-region.start), 0
		for f.step() {
			fetched += prefetchBytes
			f.aim(&ahead[min(fetched/1024, 1)], c.seat, c.seats) // as after each loop, while the region comes nearer
		}
		if first != c.first || fetched != c.fetched {
			t.Errorf("%+v: got %d bytes from %d on", c, fetched, first)
		}
	}
}
