package scheduler

import (
	"cmp"
	"errors"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/tensor"
)

const (
	// copyChunk is how much of a borrowed constant is in memory twice while it is copied.
	copyChunk = 2 << 20
	// minEvicted is the size of the smallest constant that is worth a system call.
	minEvicted = 64 << 10
)

type constantKey struct {
	source *tensor.Tensor
	dtype  tensor.DType
}

// own returns t as dtype, in memory that the plan may keep.
func (c *compiler) own(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	if t.Len() == 0 {
		return tensor.New(dtype, t.Dims()...) // even with no elements, t may point into borrowed memory
	}
	if c.folding || dtype == tensor.String || t.Len()*dtype.Size() < minShared {
		return c.keep(t, dtype)
	}
	if c.first != nil {
		return c.shareConstant(t, dtype)
	}
	kept := c.keep(t, dtype)
	c.offerConstant(kept)
	return kept
}

// keep is own for a constant that no other plan is asked for.
func (c *compiler) keep(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	if t.DType() == dtype && (c.folding || c.contents == nil || !c.contents.Holds(t.Bytes())) {
		c.countKept(t)
		c.noteCopy(t, dtype, copier(t.Bytes()))
		return t
	}
	key := constantKey{t, dtype}
	if kept, ok := c.owned[key]; ok {
		return kept
	}
	if t.DType() != dtype {
		c.owned[key] = castConstant(t, dtype)
		c.countKept(c.owned[key])
		c.noteCopy(t, dtype, copier(c.owned[key].Bytes()))
		return c.owned[key]
	}
	from := t.Bytes()
	to := c.settings.weights.Allocate(len(from))
	node, _ := backend.NewNode(nil, nil, backend.NodeConfig{Threads: c.settings.threads})
	node.Parallel((len(from)+copyChunk-1)/copyChunk, func(lo, hi int) {
		for at := lo * copyChunk; at < hi*copyChunk; at += copyChunk {
			chunk := from[at:min(at+copyChunk, len(from))]
			copy(to[at:], chunk)
			if len(chunk) >= minEvicted {
				c.evict(chunk)
			}
		}
	})
	c.owned[key] = tensor.Wrap(dtype, unsafe.Pointer(&to[0]), t.Dims())
	c.noteCopy(t, dtype, copier(to))
	return c.owned[key]
}

// countKept counts a constant on the Go heap among the weights, once for all its views.
func (c *compiler) countKept(t *tensor.Tensor) {
	if c.folding {
		return
	}
	var cell backend.Cell
	cell.Point(t)
	more := max(cell.HeldBytes()-c.counted[t.Pointer()], 0)
	c.counted[t.Pointer()] += more
	c.used.onHeap += more
}

func castConstant(t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	if t.DType() == dtype {
		return t
	}
	cast, _ := tensor.Cast(t, dtype) // neither widening a number nor undoing that can fail
	return cast
}

func (c *compiler) evict(data []byte) {
	if c.contents != nil {
		c.contents.Evict(data)
	}
}

// doneWith lets go of a constant once its last reader has been planned, so that
// weights and their packed forms are never all in memory together.
func (p *planner) doneWith(v *graph.Value) {
	if v == nil || v.Const == nil {
		return
	}
	p.reads[v]++
	if p.reads[v] == len(v.Readers()) && !v.IsOutput() && len(v.Const.Bytes()) >= minEvicted {
		p.evict(v.Const.Bytes())
		v.Const = nil
	}
}

// isolate builds a graph, as yet without outputs, whose only node is a twin of n.
func isolate(n *graph.Node) (b *graph.Builder, twin *graph.Node) {
	in := make([]*graph.Value, len(n.In))
	for i, v := range n.In {
		if v != nil {
			in[i] = &graph.Value{Info: v.Info}
		}
	}
	b = graph.NewBuilder(new(graph.Graph))
	return b, b.Add(n.Op, in...)
}

// evaluate computes a node whose inputs are constants, by a plan of its own.
func (c *compiler) evaluate(n *graph.Node) ([]*tensor.Tensor, error) {
	b, twin := isolate(n)
	if b.Err() != nil {
		return nil, b.Err()
	}
	var wanted []int
	for i, v := range n.Out {
		if i == 0 && v.Present() || v.Used() {
			b.Output(twin.Out[i])
			wanted = append(wanted, i)
		}
	}
	room, err := c.affordFolding(n)
	if err != nil {
		return nil, err
	}
	once := &compiler{
		Config: c.Config, settings: &settings{threads: c.settings.threads, limit: room, allocate: c.Allocate, weights: c.heap(), account: new(account.Account)}, rewriter: c.rewriter,
		owned: map[constantKey]*tensor.Tensor{}, plans: map[*graph.Graph]*program{}, folding: true,
	}
	once.NoRewrites, once.Exact = true, false
	once.Backends = c.hostBackends()
	once.Devices, once.Place = nil, nil
	plan, err := once.selectKernels(b.Graph)
	if err := cmp.Or(err, errors.Join(once.faults...)); err != nil {
		return nil, err
	}
	r := plan.newRunner(0)
	defer r.free()
	r.sharesConstants, r.frame.Team.Done = true, c.Context.Done()
	cells := make([]backend.Cell, len(wanted))
	if err := r.runGuarded(nil, cells); err != nil {
		return nil, err
	}
	results := make([]*tensor.Tensor, len(n.Out))
	for i, at := range wanted {
		t, ok := cells[i].Get().(*tensor.Tensor)
		if !ok {
			return nil, errors.New("only tensors are constants")
		}
		results[at] = t
		if cells[i].Storage != nil { // or else it is a view
			c.used.bytes += cells[i].HeldBytes()
		}
	}
	c.noteOrigin(n, results[0])
	return results, nil
}
