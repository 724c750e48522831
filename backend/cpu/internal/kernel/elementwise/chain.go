package elementwise

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/broadcast"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// maxLinks is the most operators in a chain.
const maxLinks = 16

// Chain applies several element-wise operators of float32 to one block after
// another, so that what passes between them stays in the first cache. The result
// of every link has the dims of the output, which is that of the last.
type Chain struct{ Links []Link }

// Link is one operator of a [Chain].
type Link struct {
	Op operator.Operator
	In []int // an earlier link, or ^i for the chain's input i
}

// Signature implements [operator.Operator].
func (Chain) Signature() operator.Signature { return "x:float32... -> y:float32" }

// Infer implements [operator.Operator].
func (op Chain) Infer(in []operator.Info) ([]operator.Info, error) {
	shapes := make([]tensor.Shape, 0, broadcast.MaxOperands)
	for _, v := range in {
		shapes = append(shapes, v.Shape)
	}
	shape, err := operator.Broadcast(shapes...)
	return []operator.Info{operator.Tensor(tensor.Float32, shape...)}, err
}

// InputAxes implements [operator.Separable].
func (Chain) InputAxes(in []operator.Info, out operator.OutputAxis) []int {
	return out.Broadcast(in...)
}

// Operations implements [operator.Coster].
func (op Chain) Operations(_, out []operator.Info) float64 {
	return float64(len(op.Links) * out[0].Len())
}

// The places that an instruction reads and writes are the chain's inputs, its output, and then spare rows.
const (
	outputPlace = broadcast.MaxOperands
	firstSpare  = outputPlace + 1
	maxPlaces   = firstSpare + maxLinks
)

// instruction is a function of a, or a pair of a and b. Each rounds as its operator alone does: a fused
// multiply-add would leave a remainder where the model's product and sum give 0.
type instruction struct {
	function func(y, x []float32)
	pair     *pairwise
	y, a, b  int
}

type chainKernel struct {
	backend.In1[Chain, float32, float32]
	program []instruction
	spares  int
	cost    float64
}

func (chainKernel) Name() string { return "chain" }

func (k chainKernel) Load(op Chain, _ *backend.Node) (backend.Binder[Chain], error) {
	links := op.Links
	places := make([]int, len(links))
	var free []int
	for i, link := range links {
		var in [2]int
		for j, source := range link.In {
			in[j] = ^source
			if source >= 0 {
				in[j] = places[source]
				if !readsLink(links[i+1:], source) && !slices.Contains(free, in[j]) {
					free = append(free, in[j])
				}
			}
		}
		switch {
		case i == len(links)-1:
			places[i] = outputPlace
		case len(free) > 0:
			places[i], free = free[len(free)-1], free[:len(free)-1]
		default:
			places[i] = firstSpare + k.spares
			k.spares++
		}
		next, cost := instruction{y: places[i], a: in[0], b: in[1]}, costVector
		switch len(link.In) {
		case 1:
			next.function, cost = loopOf[float32](link.Op)
		case 2:
			next.pair = pairwiseOf(link.Op)
			cost = next.pair.cost
		}
		k.program, k.cost = append(k.program, next), k.cost+cost
	}
	return k, nil
}

func readsLink(links []Link, source int) bool {
	return slices.ContainsFunc(links, func(l Link) bool { return slices.Contains(l.In, source) })
}

func (k chainKernel) Bind(_ Chain, n *backend.Node) (backend.Step, error) {
	allowInPlace(n)
	walk, inputs := walkOf(n), len(n.In)
	stride := (walk.BlockLen() + 15) &^ 15
	rooms := backend.NewWorkerScratch[float32](n, (k.spares+inputs)*stride)
	return overBlocks(walk, k.cost, func(f *backend.Frame, worker, lo, hi int) {
		y, room := backend.Out[float32](f, 0), rooms.Of(f, worker)
		var places [maxPlaces][]float32
		c := walk.Over(lo, hi)
		for c.Next() {
			for i := range inputs {
				places[i] = broadcast.Read(&c, i, backend.In[float32](f, i), room[(k.spares+i)*stride:])
			}
			places[outputPlace] = y[c.Start:c.End]
			for i := range k.spares {
				places[firstSpare+i] = room[i*stride:][:c.End-c.Start]
			}
			for i := range k.program {
				if do := &k.program[i]; do.function != nil {
					do.function(places[do.y], places[do.a])
				} else {
					do.pair.apply(places[do.y], places[do.a], places[do.b])
				}
			}
		}
	}), nil
}
