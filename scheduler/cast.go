package scheduler

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

type valueKey struct {
	value *graph.Value
	dtype tensor.DType
}

// slotOf returns the slot that has v as dtype, adding a cast the first time that one is needed.
func (p *planner) slotOf(v *graph.Value, dtype tensor.DType, reader *deviceState) int32 {
	from, computed := p.home[v]
	// A widened integer wraps to its own width before it is used, and a widened float rounds to its own where that shows.
	if computed && dtype != v.DType && (!v.DType.IsFloat() || rounding.ShowsAtOnce(v)) {
		from = p.slotOf(v, v.DType, reader)
	}
	if computed && p.plan.slots[from].info.DType == dtype {
		return from
	}
	key := valueKey{v, dtype}
	if slot, ok := p.casts[key]; ok {
		return slot
	}
	if !computed && v.Const == nil {
		return p.newSlot(v.Name, withDType(v.Type(), dtype)) // left by a decomposition that failed, and was reported
	}
	if !computed {
		p.casts[key] = p.newSlot(v.Name, operator.Constant(p.own(v.Const, dtype)))
		return p.casts[key]
	}
	p.casts[key] = p.addCast(v.Name, from, dtype, cmp.Or(p.plan.slots[from].device, reader))
	return p.casts[key]
}

func (p *planner) addCast(name string, from int32, dtype tensor.DType, on *deviceState) int32 {
	source := p.plan.slots[from].info
	to := p.newSlot(name, source.As(dtype))
	s := &step{
		name: name, op: operator.Cast{To: dtype}, in: []int32{from}, out: []int32{to},
		declared: []tensor.DType{source.DType}, outTypes: []tensor.DType{dtype}, fallback: true,
	}
	node := &graph.Node{Op: s.op}
	in, out := []operator.Info{source}, []operator.Info{source.As(dtype)}
	backends := p.hostBackends()
	if on != nil && p.servesExactly(on.backend, s.op, in, out) {
		backends = slices.Insert(backends, 0, on.backend)
	}
	if _, err := p.chooseKernels(s, node, in, out, backends); err != nil {
		p.fail(&graph.NodeError{Node: name, Operator: "Cast", Err: err})
	}
	p.plan.slots[to].device = s.device
	p.plan.steps = append(p.plan.steps, s)
	return to
}

func (p *planner) servesExactly(backendName string, op operator.Operator, in, out []operator.Info) bool {
	choices, err := p.resolve(op, in, out, []string{backendName})
	return err == nil && choices[0].Exact()
}

// preferWide moves a float32 kernel ahead of the float16 ones, on a device that widens float16 anyway. It does so
// for a node that reads weights, a lookup in them or a widened value,
// unless that would widen a weight, or the graph's own inputs or outputs.
func (p *planner) preferWide(choices []registrar.Choice, n *graph.Node) {
	on := p.settings.deviceOf(choices[0].Backend)
	if on == nil || !on.Info().WidensFloat16 || len(n.Out) == 0 || n.Out[0].DType != tensor.Float16 {
		return
	}
	gains := false
	for _, v := range slices.Concat(n.In, n.Out) {
		if v == nil || v.DType != tensor.Float16 {
			continue
		}
		if v.IsOutput() || v.Producer == nil && v.Const == nil {
			return // a state's cache, for one, has to stay where it is
		}
		gains = gains || isWeight(v) || isLookup(v.Producer) || p.homeDType(v) == tensor.Float32
	}
	at := slices.IndexFunc(choices, func(c registrar.Choice) bool {
		for i, v := range n.In {
			if isWeight(v) && c.InTypes[i] != v.DType {
				return false
			}
		}
		return c.Backend == on.backend && c.OutTypes[0] == tensor.Float32
	})
	if gains && at > 0 {
		wide := choices[at]
		copy(choices[1:], choices[:at])
		choices[0] = wide
	}
}

func isWeight(v *graph.Value) bool { return v != nil && v.Const != nil && isLarge(v) }

func isLookup(n *graph.Node) bool {
	if n == nil {
		return false
	}
	_, gathers := n.Op.(operator.Gather)
	return gathers && n.In[0].Producer == nil && isLarge(n.In[0]) // a weight that has been planned has no Const left
}

// stayWide lets a kernel that takes any dtype, such as a reshape's, work on
// floats that earlier kernels left widened, so that a region is cast only at its edges.
func (p *planner) stayWide(choice *registrar.Choice, n *graph.Node) {
	if len(n.In) == 0 || n.In[0] == nil || !n.In[0].DType.IsFloat() {
		return
	}
	narrow, wide := n.In[0].DType, p.homeDType(n.In[0])
	in, out, _ := n.Op.Signature().Parse()
	variable := in[0].Variable
	typed := func(dtype tensor.DType) bool { return dtype.IsFloat() }
	if wide == narrow || variable == "" || in[0].Fixed || out[0].Variable != variable ||
		slices.ContainsFunc(choice.In, typed) || slices.ContainsFunc(choice.Out, typed) {
		return
	}
	inTypes, outTypes := slices.Clone(choice.InTypes), slices.Clone(choice.OutTypes)
	for i, v := range n.In {
		if v == nil || in.At(i).Variable != variable {
			continue
		}
		inTypes[i] = wide
		if v.DType != narrow || v.Const == nil && p.homeDType(v) != wide {
			return
		}
	}
	for i, v := range n.Out {
		if out.At(i).Variable != variable || outTypes[i] == tensor.Undefined && v.Kind == operator.KindTensor {
			continue
		}
		outTypes[i] = wide
		if v.Kind != operator.KindTensor || v.DType != narrow {
			return
		}
	}
	choice.InTypes, choice.OutTypes = inTypes, outTypes
}

func (p *planner) homeDType(v *graph.Value) tensor.DType {
	if slot, ok := p.home[v]; ok {
		return p.plan.slots[slot].info.DType
	}
	return v.DType
}
