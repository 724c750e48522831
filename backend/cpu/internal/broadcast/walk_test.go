package broadcast_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/tensor"
)

// sourceOf returns the element of an operand that is broadcast to element i of the output.
func sourceOf(i int, out, dims []int) int {
	at, stride := 0, 1
	for back := 1; back <= len(dims); back++ {
		size, outSize := dims[len(dims)-back], out[len(out)-back]
		at, stride, i = at+i%outSize%size*stride, stride*size, i/outSize
	}
	return at
}

func TestWalkGivesEachElementItsSource(t *testing.T) {
	t.Run("4 bytes", walkRandomShapes[int32])
	t.Run("8 bytes", walkRandomShapes[int64])
}

func walkRandomShapes[T int32 | int64](t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := []int{1, 2, 2, 3, 3, 5, 49, 383, 384, 2049, 4097}
	for range 1000 {
		out, count := []int{}, 1
		for range random.IntN(6) {
			if size := sizes[random.IntN(len(sizes))]; count*size < 20000 {
				out, count = append(out, size), count*size
			}
		}
		dims := append([]int{}, out[random.IntN(len(out)+1)/2:]...)
		for i := range dims {
			if random.IntN(2) == 0 {
				dims[i] = 1
			}
		}
		other := slices.Clone(out)
		for i := random.IntN(2); i < len(other); i += 2 {
			other[i] = 1
		}
		walk := broadcast.New(tensor.ShapeOf(out...), tensor.ShapeOf([][]int{out, other}[random.IntN(2)]...), tensor.ShapeOf(dims...))
		data, room := make([]T, sourceOf(count-1, out, dims)+1), make([]T, walk.BlockLen())
		for i := range data {
			data[i] = T(i)
		}
		done, cut := 0, random.IntN(walk.Blocks()+1)
		for _, c := range []broadcast.Cursor{walk.Over(0, cut), walk.Over(cut, walk.Blocks())} {
			for c.Next() {
				for i, got := range broadcast.Full(&c, 1, data, room) {
					if want := sourceOf(done, out, dims); c.Start+i != done || int(got) != want || c.Index(1, i) != want {
						t.Fatalf("%v to %v: element %d is at %d and comes from %d or %d, want %d", dims, out, done, c.Start+i, got, c.Index(1, i), want)
					}
					done++
				}
			}
		}
		if done != count {
			t.Fatalf("%v to %v: walked %d elements, want %d", dims, out, done, count)
		}
	}
}
