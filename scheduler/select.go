package scheduler

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// planner builds the plan of one graph.
type planner struct {
	*compiler
	graph *graph.Graph
	plan  *program
	home  map[*graph.Value]int32 // the slot that each value is computed in
	casts map[valueKey]int32
	reads map[*graph.Value]int // how often each constant has been read by a planned step
}

// selectKernels makes a step of each node, and lets its kernel pack its weights.
func (c *compiler) selectKernels(g *graph.Graph) (*program, error) {
	p := &planner{
		compiler: c, graph: g, plan: &program{settings: c.settings, slots: make([]slot, 1)},
		home: map[*graph.Value]int32{}, casts: map[valueKey]int32{}, reads: map[*graph.Value]int{},
	}
	for _, v := range g.Inputs {
		p.home[v] = p.newSlot(v.Name, v.Type())
		p.plan.inputs = append(p.plan.inputs, port{name: v.Name, slot: p.home[v], unused: !v.Used()})
	}
	if err := p.addNodes(g.Nodes(), 0); err != nil {
		return nil, err
	}
	for _, v := range g.Outputs {
		p.plan.outputs = append(p.plan.outputs, port{name: v.Name, slot: p.slotOf(v, v.DType, nil)})
	}
	if !c.NoRewrites {
		p.plan.reshapes = g.Assumptions()
		c.settings.assumes = c.settings.assumes || g.Assumes()
	}
	return p.plan, c.checkWeights()
}

func (p *planner) addNodes(nodes []*graph.Node, depth int) error {
	for _, n := range nodes {
		if n.Removed() {
			continue
		}
		p.used.node = n
		err := p.addNode(n)
		if end := cmp.Or(p.Context.Err(), p.checkWeights()); end != nil {
			return end
		}
		if err == nil {
			continue
		}
		if leftToOthers(err) && depth < maxDecompositions {
			if v := p.byNode[n]; v != nil && depth == 0 {
				p.byName[n.Name] = v // the parts follow this node, not another of its name
			}
			parts, failure := p.rewriter.Decompose(p.graph, n)
			if parts != nil {
				if err := p.addNodes(parts, depth+1); err != nil {
					return err
				}
				continue
			}
			err = errors.Join(err, failure)
		}
		p.fail(n.Source().Fault(n.Name, err))
		for _, v := range n.Out {
			p.home[v] = p.newSlot(v.Name, v.Type())
		}
	}
	return nil
}

// fail records a fault, unless another node has shown the same one.
func (c *compiler) fail(fault *graph.NodeError) {
	const maxFaults = 64
	isSame := func(earlier error) bool { return errors.Unwrap(earlier).Error() == fault.Err.Error() }
	if len(c.faults) < maxFaults && !slices.ContainsFunc(c.faults, isSame) {
		c.faults = append(c.faults, fault)
	}
}

func (p *planner) addNode(n *graph.Node) error {
	params, _, err := n.Op.Signature().Parse()
	if err != nil {
		return err
	}
	in, out := params.Pad(graph.Infos(n.In)), graph.Infos(n.Out)
	for i, v := range n.Out[1:] {
		if !v.Used() {
			out[i+1] = operator.Info{}
		}
	}
	s := &step{name: n.Name, origin: n.Origin, op: n.Op, declared: dtypesOf(in), outTypes: dtypesOf(out)}
	for i := range in {
		if params.At(i).Shaping && in[i].Present() {
			s.shaping = append(s.shaping, i)
		}
	}
	operands := operands{dtypes: s.declared}
	if n.Bodies == nil {
		operands, err = p.choosePlace(s, n, in, out)
		if err != nil {
			return err
		}
	}
	for _, body := range n.Bodies {
		compiled, err := p.compile(body, nil)
		if err != nil {
			return err
		}
		s.bodies = append(s.bodies, compiled)
	}
	if err := p.connectInputs(s, n, operands); err != nil {
		return err
	}
	for i, v := range n.Out {
		s.out = append(s.out, 0)
		if out[i].Present() {
			s.out[i] = p.newSlot(v.Name, withDType(v.Type(), s.outTypes[i]))
			p.home[v], p.plan.slots[s.out[i]].device = s.out[i], s.device
		}
	}
	p.plan.steps = append(p.plan.steps, s)
	return nil
}

func (p *planner) connectInputs(s *step, n *graph.Node, operands operands) (err error) {
	s.in = make([]int32, len(operands.dtypes))
	for i, v := range n.In {
		switch {
		case v == nil:
		case v.Const != nil && s.device != nil && !slices.Contains(s.shaping, i):
			s.in[i], err = p.uploadedSlot(v, operands.dtypes[i], s.device)
			if err != nil {
				return err
			}
		case v.Const != nil && slices.Contains(operands.released, i) && !slices.Contains(s.shaping, i):
			s.in[i] = p.newSlot(v.Name, withDType(v.Type(), operands.dtypes[i]))
			p.plan.slots[s.in[i]].released = true
		default:
			s.in[i] = p.slotOf(v, operands.dtypes[i], s.device)
		}
	}
	for _, v := range n.In {
		p.doneWith(v)
	}
	return nil
}

func (p *planner) newSlot(name string, info operator.Info) int32 {
	p.plan.slots = append(p.plan.slots, slot{name: name, info: info})
	return int32(len(p.plan.slots) - 1)
}

func dtypesOf(infos []operator.Info) []tensor.DType {
	return lists.Map(infos, func(info operator.Info) tensor.DType { return info.DType })
}

func withDType(info operator.Info, dtype tensor.DType) operator.Info {
	info.DType = dtype
	return info
}
