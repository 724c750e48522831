// Package experts holds the CPU's kernel for a mixture of experts with float weights.
// That for quantised weights lies with their packing, in package quantized.
package experts

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/gemm"
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/routing"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
	"github.com/tenon/tenon/operator/moe"
)

// Kernels returns the package's kernels.
func Kernels() []backend.Kernel { return backend.Forward(floatExperts{}) }

// runColumns is how many of an expert's outputs are packed together, and computed by one task.
const runColumns = 128

type floatExperts struct {
	backend.Sig[moe.ExpertMatMul, func(float32, float32, int64, float32) float32]
	weights []gemm.Packed[float32] // for each expert, its runs of columns
}

func (k floatExperts) Load(_ moe.ExpertMatMul, n *backend.Node) (backend.Binder[moe.ExpertMatMul], error) {
	w := n.In[moe.Weight].Const
	if w == nil {
		return nil, backend.Decline("the weight is not constant")
	}
	experts, width, depth := w.Dims()[0], w.Dims()[1], w.Dims()[2]
	runs := ints.CeilDiv(width, runColumns)
	expertLen := (runs-1)*gemm.PackedLen[float32](depth, runColumns) + gemm.PackedLen[float32](depth, width-(runs-1)*runColumns)
	memory := backend.NewWeights[float32](n, experts*expertLen)
	k.weights = make([]gemm.Packed[float32], experts*runs)
	for i := range k.weights {
		columns := min(runColumns, width-i%runs*runColumns)
		k.weights[i] = gemm.PackedIn(memory, depth, columns)
		memory = memory[gemm.PackedLen[float32](depth, columns):]
	}
	source := simd.View[float32](w.Bytes())
	n.Parallel(len(k.weights), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			column := i/runs*width + i%runs*runColumns
			k.weights[i].Pack(source[column*depth:], 1, depth)
		}
	})
	n.Release(moe.Weight)
	return k, nil
}

func (k floatExperts) Bind(_ moe.ExpertMatMul, n *backend.Node) (backend.Step, error) {
	dims := n.In[moe.Weight].Dims()
	experts, width, depth := dims[0], dims[1], dims[2]
	table, err := routing.New(n, moe.Input, moe.Chosen, experts)
	if err != nil {
		return nil, err
	}
	runs := len(k.weights) / experts
	rows := backend.NewScratch[float32](n, table.Routes*depth)
	products := backend.NewWorkerScratch[float32](n, routing.MaxGroup*runColumns)
	gather := func(f *backend.Frame, _, lo, hi int) {
		for i := lo; i < hi; i++ {
			group := table.Group(f, i)
			table.Gather(f, rows.Of(f)[group.First*depth:], group.Routes)
		}
	}
	multiply := func(f *backend.Frame, worker, lo, hi int) {
		bias, y := backend.In[float32](f, moe.Bias), backend.Out[float32](f, 0)
		for task := lo; task < hi; task++ {
			group, column := table.Group(f, task/runs), task%runs*runColumns
			p := gemm.Product[float32]{
				M: len(group.Routes), A: gemm.Rows[float32]{Data: rows.Of(f)[group.First*depth:], Stride: depth},
				B: k.weights[group.Expert*runs+task%runs], C: products.Of(f, worker), CStride: runColumns,
			}
			p.Bias = gemm.From(bias, group.Expert*width+column)
			p.Run()
			for i, route := range group.Routes {
				copy(y[int(route)*width+column:][:p.B.N], p.C[i*runColumns:])
			}
		}
	}
	return func(f *backend.Frame) error {
		groups, err := table.Sort(f)
		if err != nil {
			return err
		}
		f.Parallel(groups, backend.Grain(float64(table.Routes/groups*depth)/4), gather)
		f.Parallel(groups*runs, 1, multiply)
		return nil
	}, nil
}
