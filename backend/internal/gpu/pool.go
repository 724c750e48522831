package gpu

import (
	"cmp"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
)

func refuseMaxPool(of operator.Operator, n *backend.Node) (reason string) {
	op := of.(operator.MaxPool)
	if op.ColumnMajor && n.Out[1].Present() {
		reason = "its indices are in row-major order"
	}
	return cmp.Or(reason, refuseVolumes(op, n))
}

type pooling struct {
	window                          [2]slide
	count                           int
	averages, countsPadding, narrow bool
}

// pooling describes a MaxPool or an AveragePool whose result has the dims of y.
func (p *plan) pooling(op operator.Operator, y operator.Info) pooling {
	params, w := pooling{count: y.Len(), narrow: narrow(y)}, operator.Window{}
	switch op := op.(type) {
	case operator.MaxPool:
		w = op.Window
	case operator.AveragePool:
		w = op.Window
		params.averages, params.countsPadding = true, op.CountPadding
	}
	params.window = p.window(window.Spec(w).Over(p.In[0].Dims()[2:], w.Kernel, y.Dims()[2:]))
	return params
}

func bindPool(op operator.Operator, p *plan) {
	params := p.pooling(op, p.Out[0])
	p.launchItems(imageProgram, "pool", params.count, params, spans{in(0)}, spans{out(0), out(1)})
}

func bindPoolGradient(op operator.Operator, p *plan) {
	params, winners := p.pooling(op, p.In[p.OutGradient(0)]), span(absent)
	if !params.averages {
		winners = p.scratch(2 * params.count) // of int64
		p.launchItems(imageProgram, "pool", params.count, params, spans{in(0)}, spans{absent, winners})
	}
	params.count = p.Out[0].Len()
	p.launchItems(imageProgram, "pool_gradient", params.count, params, spans{in(p.OutGradient(0)), winners}, spans{out(0)})
}
