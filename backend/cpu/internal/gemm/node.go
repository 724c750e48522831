package gemm

import (
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// UnitOf returns, in Load, the unit for a node whose first input has the dtype that it computes in.
func (c Choice) UnitOf(n *backend.Node) *Unit {
	if n.In[0].DType != tensor.Float32 {
		return nil
	}
	return c.Unit(n.Precision() == tensor.BFloat16)
}

// RowsOf returns how many rows of a width a value has, or [ManyRows] if its dims are not known yet.
func RowsOf(v operator.Info, width int) int {
	if !v.Sized() {
		return ManyRows
	}
	return v.Len() / max(width, 1)
}

// NewRoom reserves, in Bind, each worker's [Product.Room] for up to m rows of k elements. For FMA that is nil.
func (u *Unit) NewRoom(n *backend.Node, m, k int) backend.WorkerScratch[float32] {
	return backend.NewWorkerScratch[float32](n, u.RoomLen(m, k))
}
