package vision

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
)

type suppress struct {
	backend.Sig[operator.NonMaxSuppression, func(float32, float32, int64, float32, float32) int64]
}

// suppression is the settings of one run.
type suppression struct {
	centered, hasMinScore bool
	limit                 int
	maxOverlap, minScore  float32
	pacer                 pace.Pacer
}

func settingsOf(op operator.NonMaxSuppression, f *backend.Frame, count int) suppression {
	s := suppression{centered: op.Centered}
	if limit := backend.In[int64](f, 2); limit != nil {
		s.limit = int(min(max(limit[0], 0), int64(count)))
	}
	if overlap := backend.In[float32](f, 3); overlap != nil {
		s.maxOverlap = overlap[0]
	}
	if score := backend.In[float32](f, 4); score != nil {
		s.minScore, s.hasMinScore = score[0], true
	}
	return s
}

func (suppress) Bind(op operator.NonMaxSuppression, n *backend.Node) (backend.Step, error) {
	batch, classes, count := n.In[1].Around(1)
	heaps, taken := backend.NewWorkerScratch[uint64](n, count), backend.NewWorkerScratch[float32](n, count*len(simd.Box{}))
	picks, picked := backend.NewScratch[uint32](n, batch*classes*count), backend.NewScratch[int](n, batch*classes)
	pick := backend.Split(batch*classes, float64(2*count), func(f *backend.Frame, worker, lo, hi int) {
		s := settingsOf(op, f, count)
		boxes := backend.In[float32](f, 0)
		scores := backend.In[float32](f, 1)
		s.pacer = pace.Of(f)
		for group := lo; group < hi; group++ {
			candidates := s.rank(heaps.Of(f, worker), scores[group*count:][:count])
			picked.Of(f)[group] = s.pick(picks.Of(f)[group*count:], candidates, boxes[group/classes*count*4:], taken.Of(f, worker))
		}
	})
	return func(f *backend.Frame) error {
		if s := settingsOf(op, f, count); !(s.maxOverlap >= 0 && s.maxOverlap <= 1) {
			return fmt.Errorf("the threshold of overlap is %v, want 0 to 1", s.maxOverlap)
		}
		if err := pick(f); err != nil || f.Cancelled() {
			return err
		}
		total := 0
		for _, size := range picked.Of(f) {
			total += size
		}
		if err := f.Allocate(0, total, 3); err != nil {
			return err
		}
		y := backend.Out[int64](f, 0)
		for group, size := range picked.Of(f) {
			for _, box := range picks.Of(f)[group*count:][:size] {
				y[0], y[1], y[2] = int64(group/classes), int64(group%classes), int64(box)
				y = y[3:]
			}
		}
		return nil
	}, nil
}

// rank returns a heap of the boxes that score enough. An entry is the score, as an integer that
// sorts like it, above the complement of the index, so that the first of equals wins.
func (s *suppression) rank(heap []uint64, scores []float32) []uint64 {
	const signBit = 1 << 31
	heap = heap[:0]
	for i, score := range scores {
		if score > s.minScore || !s.hasMinScore && !math.IsNaN(float64(score)) {
			order := math.Float32bits(score) | signBit
			if score < 0 {
				order = ^order
			}
			heap = append(heap, uint64(order)<<32|uint64(^uint32(i)))
		}
	}
	for i := len(heap)/2 - 1; i >= 0; i-- {
		s.pacer.Spend(10)
		sink(heap, i)
	}
	return heap
}

func sink(heap []uint64, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1] > heap[child] {
			child++
		}
		if heap[i] > heap[child] {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

func (s *suppression) box(b []float32) simd.Box {
	top := min(b[0], b[2])
	left := min(b[1], b[3])
	bottom := max(b[0], b[2])
	right := max(b[1], b[3])
	if s.centered {
		top, left, bottom, right = b[0]-b[2]/2, b[1]-b[3]/2, b[0]+b[2]/2, b[1]+b[3]/2
	}
	return simd.Box{top, left, bottom, right, (bottom - top) * (right - left)}
}

// pick takes boxes from the heap, writes their indices, and returns how many it took.
func (s *suppression) pick(picks []uint32, heap []uint64, boxes, scratch []float32) int {
	var taken simd.Boxes
	for part := range taken {
		taken[part] = scratch[part*len(heap):]
	}
	count := 0
	for len(heap) > 0 && count < s.limit {
		index := ^uint32(heap[0])
		heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
		s.pacer.Spend(100 + count)
		sink(heap, 0)
		if box := s.box(boxes[4*index:]); !simd.Overlaps(&box, &taken, count, s.maxOverlap) {
			for part, v := range box {
				taken[part][count] = v
			}
			picks[count] = index
			count++
		}
	}
	return count
}
