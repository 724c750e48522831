package quantized

import (
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/routing"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/moe"
	"github.com/tenon/tenon/operator/quant"
)

// blockExperts packs all experts side by side, as the columns of one layer.
type blockExperts struct {
	backend.Sig[moe.ExpertMatMulNBits, func(float32, uint8, float32, uint8, int64, float32) float32]
	weights *blockWeights
}

func (k blockExperts) Load(op moe.ExpertMatMulNBits, n *backend.Node) (backend.Binder[moe.ExpertMatMulNBits], error) {
	codes, zeros := n.In[moe.NBitsCodes], n.In[moe.NBitsZeros]
	if codes.Const == nil || n.In[moe.NBitsScales].Const == nil || zeros.Present() && zeros.Const == nil {
		return nil, backend.Decline("the weight is not constant")
	}
	depth, blocks := op.Blocks(codes)
	layer := quant.MatMulNBits{K: depth, N: codes.Dims()[0] * codes.Dims()[1], Bits: op.Bits, BlockSize: depth / blocks}
	k.weights = packBlockWeights(layer, n)
	n.Release(moe.NBitsCodes, moe.NBitsScales)
	return k, nil
}

// boundExperts first arranges each group's rows in tiles; then each task multiplies a group with a run of its expert's columns.
type boundExperts struct {
	*blockWeights
	table            *routing.Table
	width, depth     int
	runColumns, runs int
	stride           int // of a product, which has room for a run that starts inside a panel

	tiles         backend.Scratch[float32]
	rows, product backend.WorkerScratch[float32]
}

func (k blockExperts) Bind(op moe.ExpertMatMulNBits, n *backend.Node) (backend.Step, error) {
	const runBytes, leastPanels = 20 << 10, 4
	codes := n.In[moe.NBitsCodes]
	table, err := routing.New(n, moe.NBitsInput, moe.NBitsChosen, codes.Dims()[0])
	if err != nil {
		return nil, err
	}
	l := &boundExperts{blockWeights: k.weights, table: table, width: codes.Dims()[1]}
	l.depth, _ = op.Blocks(codes)
	l.runColumns = max(runBytes/l.panelBytes, leastPanels) * l.lanes
	l.runs = ints.CeilDiv(l.width, l.runColumns)
	l.stride = l.runColumns + l.lanes
	tallest := simd.BlockGemmRows(false)
	l.tiles = backend.NewScratch[float32](n, table.Routes*l.depth)
	l.rows = backend.NewWorkerScratch[float32](n, tallest*l.depth)
	l.product = backend.NewWorkerScratch[float32](n, tallest*l.stride)
	arrange, multiply := backend.Body(l.arrange), backend.Body(l.multiply)
	return func(f *backend.Frame) error {
		groups, err := table.Sort(f)
		if err != nil {
			return err
		}
		f.Parallel(groups, backend.Grain(float64(table.Routes/groups*l.depth)/2), arrange)
		f.Parallel(groups*l.runs, 1, multiply)
		return nil
	}, nil
}

// firstTile returns as many of the routes as one call of the micro-kernel takes.
func firstTile(routes []int32) []int32 {
	return routes[:1<<(bits.Len(uint(min(len(routes), simd.BlockGemmRows(false))))-1)]
}

func (l *boundExperts) arrange(f *backend.Frame, worker, lo, hi int) {
	rows := l.rows.Of(f, worker)
	for i := lo; i < hi; i++ {
		group := l.table.Group(f, i)
		for done := 0; done < len(group.Routes); {
			routes := firstTile(group.Routes[done:])
			tile := l.tiles.Of(f)[(group.First+done)*l.depth:]
			if len(routes) == 1 {
				l.table.Gather(f, tile, routes)
			} else {
				l.table.Gather(f, rows, routes)
				simd.Transpose(tile, len(routes), rows, l.depth, len(routes), l.depth)
			}
			done += len(routes)
		}
	}
}

func (l *boundExperts) multiply(f *backend.Frame, worker, lo, hi int) {
	bias, y := backend.In[float32](f, moe.NBitsBias), backend.Out[float32](f, 0)
	product := l.product.Of(f, worker)
	for task := lo; task < hi; task++ {
		group, column := l.table.Group(f, task/l.runs), task%l.runs*l.runColumns
		first, count := group.Expert*l.width+column, min(l.runColumns, l.width-column)
		lane := first % l.lanes
		args := l.argsFor(first/l.lanes, ints.CeilDiv(lane+count, l.lanes), product, l.stride)
		for done := 0; done < len(group.Routes); done += args.Rows {
			routes := firstTile(group.Routes[done:])
			args.A, args.Rows = unsafe.Pointer(&l.tiles.Of(f)[(group.First+done)*l.depth]), len(routes)
			simd.BlockGemm(&args)
			for i, route := range routes {
				values := product[i*l.stride+lane:][:count]
				if bias != nil {
					simd.Add(values, values, bias[first:])
				}
				copy(y[int(route)*l.width+column:], values)
			}
		}
	}
}
