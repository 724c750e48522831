package attention

import (
	"cmp"
	"math"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/floats"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/matrix"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// rowwiseBackward computes the weights again, for a block of queries at a time, so nothing as large as they is kept.
type rowwiseBackward[T tensor.Float] struct {
	backend.In3[operator.Attention, T, T, T, T]
}

// gradients is a bound [rowwiseBackward]. A task is a head of k, with all the heads of q that share it.
type gradients[T tensor.Float] struct {
	operator.Attention
	q, k, v, y    layout
	mask          mask
	scale         T
	block, stride int // the queries in a block, and the distance between their rows of scores

	// Tasks that share elements of the mask's gradient are one, of so many batches and heads.
	taskBatches, taskHeads int

	keys, keyColumns, valueColumns backend.WorkerScratch[T] // packed
	keySums, valueSums             backend.WorkerScratch[T] // the gradients, with a column for each key
	weights, slopes, caps, turned  backend.WorkerScratch[T] // of a block
}

func (rowwiseBackward[T]) Bind(op operator.Attention, n *backend.Node) (backend.Step, error) {
	g := &gradients[T]{Attention: op, q: layoutOf(n.In[inQ], op.Heads), k: layoutOf(n.In[inK], op.KVHeads), v: layoutOf(n.In[inV], op.KVHeads)}
	keys, clearMask := g.k.length, matrix.Out[T](inMask).Clear()
	if keys == 0 || n.In[n.OutGradient(outY)].Len() == 0 {
		return backend.Sequential(matrix.Out[T](inQ).Clear(), matrix.Out[T](inK).Clear(), matrix.Out[T](inV).Clear(), clearMask), nil
	}
	g.y, g.mask = layoutOf(n.In[n.OutGradient(outY)], g.q.heads), maskOf(n, keys, op.Replacing)
	g.scale = cmp.Or(T(op.Scale), T(1/math.Sqrt(float64(g.q.size))))
	const line, blockScores, leastBlock, mostBlock = simd.CacheLine / 4, 1 << 15, 24, 128
	g.block, g.stride = min(max(blockScores/keys, leastBlock), mostBlock, g.q.length), (ints.CeilDiv(keys, line)|1)*line
	reserve := func(count int) backend.WorkerScratch[T] { return backend.NewWorkerScratch[T](n, count) }
	g.keys, g.keyColumns, g.valueColumns = reserve(gemm.PackedLen[T](keys, g.k.size)), reserve(gemm.PackedLen[T](g.k.size, keys)), reserve(gemm.PackedLen[T](g.v.size, keys))
	g.keySums, g.valueSums = reserve(g.k.size*g.stride), reserve(g.v.size*g.stride)
	g.weights, g.slopes, g.caps, g.turned = reserve(g.block*g.stride), reserve(g.block*g.stride), reserve(keys), reserve(g.block*max(g.k.size, g.v.size))
	g.taskBatches, g.taskHeads = 1, 1
	if n.Out[inMask].Present() && g.mask.batchStride == 0 {
		g.taskBatches = g.k.batches
	}
	if n.Out[inMask].Present() && g.mask.headStride == 0 {
		g.taskHeads = g.k.heads
	}
	across := g.k.heads / g.taskHeads
	cost := float64(g.taskBatches*g.q.heads/across*g.q.length) * (100 + float64(keys*(g.k.size+g.v.size))/16)
	return backend.Sequential(clearMask, backend.Split(g.k.batches/g.taskBatches*across, cost, func(f *backend.Frame, worker, lo, hi int) {
		// Stale bits past the last key could be subnormal numbers, which slow the multiplier.
		if keys%line != 0 {
			clear(g.weights.Of(f, worker))
			clear(g.slopes.Of(f, worker))
		}
		for task := lo; task < hi; task++ {
			for i := range g.taskBatches * g.taskHeads {
				g.head(f, worker, task/across+i/g.taskHeads, task%across+i%g.taskHeads)
			}
		}
	})), nil
}

// rowsOf returns a head's rows from a position on.
func rowsOf[T tensor.Float](l *layout, data []T, batch, head, position int) matrix.Rows[T] {
	return matrix.At(data, l.start(batch, head, position), l.stride)
}

func (g *gradients[T]) head(f *backend.Frame, worker, batch, head int) {
	k, v, keys := rowsOf(&g.k, backend.In[T](f, inK), batch, head, 0), rowsOf(&g.v, backend.In[T](f, inV), batch, head, 0), g.k.length
	keyRows, keyColumns := gemm.PackedIn(g.keys.Of(f, worker), keys, g.k.size), gemm.PackedIn(g.keyColumns.Of(f, worker), g.k.size, keys)
	valueColumns := gemm.PackedIn(g.valueColumns.Of(f, worker), g.v.size, keys)
	keyRows.Pack(k.Data, k.Stride, 1)
	keyColumns.Pack(k.Data, 1, k.Stride)
	valueColumns.Pack(v.Data, 1, v.Stride)
	keySums, valueSums := matrix.At(g.keySums.Of(f, worker), 0, g.stride), matrix.At(g.valueSums.Of(f, worker), 0, g.stride)
	clear(keySums.Data)
	clear(valueSums.Data)
	weights, slopes := matrix.At(g.weights.Of(f, worker), 0, g.stride), matrix.At(g.slopes.Of(f, worker), 0, g.stride)
	dk, dv, group := backend.Out[T](f, inK), backend.Out[T](f, inV), g.q.heads/g.k.heads
	for member := head * group; member < (head+1)*group; member++ {
		for first := 0; first < g.q.length && !f.Cancelled(); first += g.block {
			count := min(g.block, g.q.length-first)
			seen, masked := g.seen(f, batch, member, first, count)
			q, dy := rowsOf(&g.q, backend.In[T](f, inQ), batch, member, first), rowsOf(&g.y, backend.OutGradient[T](f, outY), batch, member, first)
			multiply(weights, q, count, keyColumns.Sub(0, g.k.size, 0, seen))
			multiply(slopes, dy, count, valueColumns.Sub(0, g.v.size, 0, seen))
			for i := range count {
				mask := g.mask.index(batch, member, first+i)
				g.query(f, weights.Row(i, seen), slopes.Row(i, seen), g.caps.Of(f, worker), mask, masked, first+i)
			}
			if dq := backend.Out[T](f, inQ); dq != nil {
				multiply(rowsOf(&g.q, dq, batch, member, first), slopes, count, keyRows.Sub(0, seen, 0, g.k.size))
			}
			if dk != nil {
				addOuter(keySums, q, slopes, g.turned.Of(f, worker), count, g.k.size, seen)
			}
			if dv != nil {
				addOuter(valueSums, dy, weights, g.turned.Of(f, worker), count, g.v.size, seen)
			}
		}
	}
	if dk != nil {
		matrix.Transpose(rowsOf(&g.k, dk, batch, head, 0), keySums, g.k.size, keys)
	}
	if dv != nil {
		matrix.Transpose(rowsOf(&g.v, dv, batch, head, 0), valueSums, g.v.size, keys)
	}
}

// seen returns how many keys, at least one, matter to any query of a block, and whether the mask adds to any of those.
func (g *gradients[T]) seen(f *backend.Frame, batch, head, first, count int) (keys int, masked bool) {
	switch m := &g.mask; {
	case g.Causal:
		return min(first+count, m.keys), m.rows > 0
	case floats.IsSingle[T]() && m.width == m.keys && m.queryStride == 0:
		r := survey(m.from(f, batch, head, 0)[:m.keys])
		return max(r.hi, 1), !r.plain || r.lo > 0 || r.hi == 0
	}
	return g.k.length, g.mask.rows > 0
}

func multiply[T tensor.Float](y, a matrix.Rows[T], rows int, b gemm.Packed[T]) {
	p := gemm.Product[T]{M: rows, A: gemm.Rows[T]{Data: a.Data, Stride: a.Stride}, B: b, C: y.Data, CStride: y.Stride}
	p.Run()
}

// addOuter adds aᵀ·b to sums, where a is count by size and b is count by keys.
func addOuter[T tensor.Float](sums, a, b matrix.Rows[T], turned []T, count, size, keys int) {
	matrix.Transpose(matrix.At(turned, 0, count), a, count, size)
	p := gemm.Product[T]{M: size, A: gemm.Rows[T]{Data: turned, Stride: count}, C: sums.Data, CStride: sums.Stride, Accumulate: true}
	p.B, _ = gemm.InPlace(b.Data, count, keys, b.Stride)
	p.Run()
}

// query turns a query's products with the keys into its weights, and the gradient of those weights into that of the products.
func (g *gradients[T]) query(f *backend.Frame, weights, slopes, caps []T, maskRow int, masked bool, position int) {
	if g.Causal && position+1 < len(weights) {
		clear(weights[position+1:])
		clear(slopes[position+1:])
		weights, slopes = weights[:position+1], slopes[:position+1]
	}
	// Where nothing comes between, the softmax takes the scale, on the way there and back.
	sums := backend.Out[T](f, inMask)
	if !masked && g.Softcap <= 0 && sums == nil && g.scale > 0 {
		g.softmax(weights, slopes, g.scale)
		return
	}
	floats.MulScalar(weights, weights, g.scale)
	for i := 0; g.Softcap > 0 && i < len(weights); i++ {
		capped := T(math.Tanh(float64(weights[i] / T(g.Softcap))))
		weights[i], caps[i] = T(g.Softcap)*capped, 1-capped*capped
	}
	g.clearReplaced(f, weights, maskRow)
	if mask := backend.In[T](f, inMask); g.mask.width > 1 {
		floats.Add(weights, weights, mask[maskRow*g.mask.width:])
	} else if mask != nil {
		for i := range weights {
			weights[i] += mask[maskRow]
		}
	}
	g.softmax(weights, slopes, 1)
	// A mask that is the same for all keys changes nothing, so its gradient stays 0.
	if sums != nil && g.mask.width > 1 {
		sums = sums[maskRow*g.mask.width:][:len(slopes)]
		floats.Add(sums, sums, slopes)
	}
	floats.MulScalar(slopes, slopes, g.scale)
	for i := 0; g.Softcap > 0 && i < len(slopes); i++ {
		slopes[i] *= caps[i]
	}
	g.clearReplaced(f, slopes, maskRow)
}

// clearReplaced sets to 0 the elements of a query's row for the keys whose scores the mask replaces.
func (g *gradients[T]) clearReplaced(f *backend.Frame, row []T, maskRow int) {
	mask := backend.In[T](f, inMask)
	for i := 0; g.Replacing < 0 && mask != nil && i < len(row); i++ {
		if replaces(mask[maskRow*g.mask.width+min(i, g.mask.width-1)], g.Replacing) {
			row[i] = 0
		}
	}
}

// softmax turns scores into the softmax of scale times them, and its gradient into theirs.
func (g *gradients[T]) softmax(scores, slopes []T, scale T) {
	var peak, total, mean T
	if floats.IsSingle[T]() {
		scores, slopes, scale := floats.Singles(scores), floats.Singles(slopes), float32(scale)
		peak = T(simd.ReduceMax(scores))
		simd.MulScalar(scores, scores, 1/simd.ExpSum(scores, scores, scale, float32(peak)))
		simd.Normalize(slopes, slopes, scores, nil, simd.Dot(scores, slopes), scale)
	} else {
		peak = slices.Max(scores)
		for i, score := range scores {
			scores[i] = T(math.Exp(float64((score - peak) * scale)))
			total, mean = total+scores[i], mean+scores[i]*slopes[i]
		}
		for i := range scores {
			scores[i] /= total
			slopes[i] = scale * scores[i] * (slopes[i] - mean/total)
		}
	}
	if peak == T(minusInfinity) && !g.MaskedIsNaN {
		clear(scores)
		clear(slopes)
	}
}
