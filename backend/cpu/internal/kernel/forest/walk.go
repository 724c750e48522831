package forest

import (
	"math"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/operator/ml"
)

const (
	// lanes walks go on at once, because each waits for one load after another.
	lanes = 8
	// walkedRows rows visit a group of trees in turn, while those are in the cache.
	walkedRows = 64
	// walkNanoseconds is about what one row takes in one tree.
	walkNanoseconds = 20
)

func (t *forest[T, K]) bind(n *backend.Node, rows, width int) backend.Step {
	const maxKeys = 1 << 14
	stride := max(t.features, 1) // a leaf reads feature 0
	block := max(1, min(walkedRows, maxKeys/stride, (rows+n.Threads()-1)/n.Threads()))
	scratch := backend.NewWorkerScratch[K](n, block*stride)
	return backend.Split((rows+block-1)/block, float64(block*len(t.roots)*walkNanoseconds), func(f *backend.Frame, worker, lo, hi int) {
		x, y, keys := backend.In[T](f, 0), backend.Out[T](f, 0), scratch.Of(f, worker)
		for row := lo * block; row < min(hi*block, rows); row += block {
			count := min(block, rows-row)
			for r := range count {
				for i, v := range x[(row+r)*width:][:t.features] {
					keys[r*stride+i] = keyOf[T, K](v)
				}
			}
			t.score(y[row*t.targets:][:count*t.targets], keys, stride)
		}
	})
}

// score aggregates the votes for some rows, each in the order of the trees.
func (t *forest[T, K]) score(y []T, keys []K, stride int) {
	extreme, start := t.aggregate == ml.Min || t.aggregate == ml.Max, T(0)
	if extreme {
		start = T(math.NaN()) // no vote yet
	}
	broadcast.Fill(y, start)
	for first := 0; first < len(t.roots); first += lanes {
		lastLeaf := unsafe.Pointer(&t.nodes[t.leaves-1])
		var roots [lanes]place
		count := copy(roots[:], t.roots[first:])
		for i := count; i < lanes; i++ {
			roots[i] = roots[0]
		}
		for row := 0; row*t.targets < len(y); row++ {
			at, scores := roots, y[row*t.targets:][:t.targets]
			walk(&at, lastLeaf, &keys[row*stride])
			for _, p := range at[:count] {
				leaf := nodeAt[K](lastLeaf, p)
				for _, v := range t.votes[leaf.first:][:leaf.extent] {
					if s := &scores[v.target]; !extreme {
						*s += v.weight
					} else if math.IsNaN(float64(*s)) || (v.weight < *s) == (t.aggregate == ml.Min) {
						*s = v.weight
					}
				}
			}
		}
	}
	for i, s := range y {
		if extreme && math.IsNaN(float64(s)) {
			y[i] = 0
		} else if t.aggregate == ml.Average && len(t.roots) > 0 {
			y[i] = s / T(len(t.roots))
		}
	}
}

// nodeAt finds a node from the last leaf: a pointer to the first split would be invalid where there is none.
func nodeAt[K key](lastLeaf unsafe.Pointer, p place) *node[K] {
	return (*node[K])(unsafe.Add(lastLeaf, int(p)+int(unsafe.Sizeof(node[K]{}))))
}

// walk moves each place down to a leaf. It checks no bounds: compile saw to the places and the features.
func walk[K key](at *[lanes]place, lastLeaf unsafe.Pointer, keys *K) {
	down := func(p place) place {
		n := (*node[K])(unsafe.Add(lastLeaf, int(p)+int(unsafe.Sizeof(node[K]{}))))
		k := *(*K)(unsafe.Add(unsafe.Pointer(keys), uintptr(n.feature)*unsafe.Sizeof(*keys)))
		side := 0
		if k-n.first > n.extent {
			side = 1
		}
		return n.next[side&1]
	}
	a, b, c, d, e, f, g, h := at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
	for !(a & b & c & d & e & f & g & h).isLeaf() {
		a, b, c, d, e, f, g, h = down(a), down(b), down(c), down(d), down(e), down(f), down(g), down(h)
	}
	*at = [lanes]place{a, b, c, d, e, f, g, h}
}
