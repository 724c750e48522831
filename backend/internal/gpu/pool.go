package gpu

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/window"
)

func poolKernels(d *device) []backend.Kernel {
	return slices.Concat(
		define(d, "pool", bindMaxPool).unless(refuseMaxPool).forward(floats...),
		define(d, "pool", bindAveragePool).unless(refuseVolumes).forward(floats...),
		define(d, "pool", bindMaxPoolGradient).unless(refuseVolumes).backward(floats...),
		define(d, "pool", bindAveragePoolGradient).unless(refuseVolumes).backward(floats...),
	)
}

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

// pooling describes a maximum pool whose result has the dims of y.
func (p *plan) pooling(w operator.Window, y operator.Info) pooling {
	return pooling{window: p.window(window.Spec(w).Over(p.In[0].Dims()[2:], w.Kernel, y.Dims()[2:])), count: y.Len(), narrow: narrow(y)}
}

func (p *plan) pool(params pooling, y, winners span) {
	p.launchItems(imageProgram, "pool", params.count, params, spans{in(0)}, spans{y, winners})
}

func (p *plan) poolGradient(params pooling, winners span) {
	params.count = p.Out[0].Len()
	p.launchItems(imageProgram, "pool_gradient", params.count, params, spans{in(p.OutGradient(0)), winners}, spans{out(0)})
}

func bindMaxPool(op operator.MaxPool, p *plan) {
	p.pool(p.pooling(op.Window, p.Out[0]), out(0), out(1))
}

func bindAveragePool(op operator.AveragePool, p *plan) {
	params := p.pooling(op.Window, p.Out[0])
	params.averages, params.countsPadding = true, op.CountPadding
	p.pool(params, out(0), absent)
}

func bindMaxPoolGradient(op operator.MaxPool, p *plan) {
	params := p.pooling(op.Window, p.In[p.OutGradient(0)])
	winners := p.scratch(2 * params.count) // of int64
	p.pool(params, absent, winners)
	p.poolGradient(params, winners)
}

func bindAveragePoolGradient(op operator.AveragePool, p *plan) {
	params := p.pooling(op.Window, p.In[p.OutGradient(0)])
	params.averages, params.countsPadding = true, op.CountPadding
	p.poolGradient(params, absent)
}
