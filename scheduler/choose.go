package scheduler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/unseal"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/tensor"
)

// operands says how a step's kernel takes its inputs.
type operands struct {
	dtypes   []tensor.DType
	released []int
}

// choosePlace is chooseKernels on the backend that the node is placed on, and
// failing that on the others. It declines a node that is to be decomposed for a device.
func (p *planner) choosePlace(s *step, n *graph.Node, in, out []operator.Info) (operands, error) {
	v := p.verdictOf(n)
	if v == nil {
		return p.chooseKernels(s, n, in, out, p.Backends)
	}
	backends := p.backendsFor(n, v.backend)
	s.why = v.why
	if len(backends) > 0 && backends[0] == v.backend {
		taken, err := p.chooseKernels(s, n, in, out, backends[:1])
		if err == nil && s.site == nil && v.force == unforced {
			p.addFallbacks(s, n, in, out, taken, backends[1:])
		}
		if !leftToOthers(err) {
			s.forced = v.force != unforced
			return taken, err
		}
		if p.takesParts(v.backend) && (v.inParts || p.servesParts(v.backend, n)) {
			return operands{}, err
		}
		s.why = v.backend + ": " + err.Error()
		if v.breaks(n) {
			return operands{}, forcedError(v.backend, err.Error())
		}
		if missing, ok := errors.AsType[*registrar.NoKernelError](err); ok {
			s.why = fmt.Sprintf("%s has no kernel for %v", v.backend, missing.Wanted)
		}
	}
	return p.chooseKernels(s, n, in, out, backends)
}

// addFallbacks lets the host's other backends bind a step whose own kernels decline its dims.
func (p *planner) addFallbacks(s *step, n *graph.Node, in, out []operator.Info, taken operands, others []string) {
	if !p.custom.formBackend(s.backend) || taken.released != nil {
		return
	}
	others = slices.DeleteFunc(slices.Clone(others), func(name string) bool { return p.Devices[name] != nil })
	spare := new(step)
	spareTaken, err := p.chooseKernels(spare, n, in, out, others)
	if err == nil && slices.Equal(spareTaken.dtypes, taken.dtypes) && slices.Equal(spare.outTypes, s.outTypes) {
		s.kernels = append(s.kernels, spare.kernels...)
	}
}

func leftToOthers(err error) bool {
	_, missing := errors.AsType[*registrar.NoKernelError](err)
	return missing || errors.Is(err, backend.ErrDeclined)
}

// chooseKernels gives s the best kernel that does not decline to load, and
// those that may stand in for it if it declines to bind.
func (p *planner) chooseKernels(s *step, n *graph.Node, in, out []operator.Info, backends []string) (operands, error) {
	choices, err := p.resolve(n.Op, in, out, backends)
	if err != nil {
		return operands{}, err
	}
	var chosen registrar.Choice
	var released []int
	for rank, choice := range choices {
		p.stayWide(&choice, n)
		if s.kernels != nil && (choice.Backend != chosen.Backend ||
			!slices.Equal(choice.InTypes, chosen.InTypes) || !slices.Equal(choice.OutTypes, chosen.OutTypes)) {
			continue
		}
		kernel := choice.Kernel
		if kernel.Loads() {
			node := p.loadNode(choice, in, out)
			kernel, err = p.load(n.Op, choice, rank, node)
			if errors.Is(err, backend.ErrDeclined) {
				continue
			} else if err != nil {
				return operands{}, err
			}
			if s.kernels == nil {
				released = unseal.Node(node).Released
				p.noteUnpackers(unseal.Node(node).Unpackers, in, choice.InTypes)
			}
		}
		chosen, s.kernels = choice, append(s.kernels, registrar.Entry{Backend: choice.Backend, Kernel: kernel})
		if choice.Loads() {
			break
		}
	}
	if s.kernels == nil {
		return operands{}, fmt.Errorf("every kernel refused; the last %w", err)
	}
	s.backend, s.site, s.outTypes = chosen.Backend, p.settings.siteOf(chosen.Backend), chosen.OutTypes
	return operands{chosen.InTypes, released}, nil
}

// load loads a kernel, which has this rank among the candidates, or takes it as another plan has loaded it.
func (p *planner) load(op operator.Operator, choice registrar.Choice, rank int, node *backend.Node) (backend.Kernel, error) {
	requests := unseal.Node(node)
	shares := p.mayShare(choice, node)
	if shares && p.First != nil {
		return p.loadShared(op, choice, rank, node)
	}
	before := requests.Vault.Size()
	kernel, err := choice.Load(op, node)
	if err != nil {
		return kernel, err
	}
	p.spent.onHeap += requests.Reserved
	if bytes := requests.Vault.Size() - before + requests.Reserved; shares && bytes > 0 {
		w := &sharedWeight{op: op, kernel: kernel, released: requests.Released, bytes: bytes}
		p.offerKernel(w, newLoading(choice.Name, rank, node), node, requests.Unpackers)
	}
	return kernel, nil
}

// mayShare admits Tenon's own kernels on the host, unless a constant is of strings, whose bytes are not its contents.
func (p *planner) mayShare(choice registrar.Choice, node *backend.Node) bool {
	return !p.folding && p.Devices[choice.Backend] == nil && !p.custom.keys[keyOf(choice.Entry)] &&
		!slices.ContainsFunc(node.In, func(in operator.Info) bool { return in.Const != nil && in.DType == tensor.String })
}

func (p *planner) loadShared(op operator.Operator, choice registrar.Choice, rank int, node *backend.Node) (backend.Kernel, error) {
	l := newLoading(choice.Name, rank, node)
	for i, in := range node.In {
		if in.Const != nil {
			l.digests[i] = digestOf(in.Const.Bytes())
		}
	}
	key, requests := l.key(), unseal.Node(node)
	if w := p.findShared(key, op); w != nil {
		requests.Released = w.released
		return w.kernel, nil
	}
	requests.Vault = &memory.Store{OnHeap: true}
	kernel, err := choice.Load(op, node)
	if bytes := requests.Vault.Size() + requests.Reserved; err == nil && bytes > 0 {
		p.addShared(&sharedWeight{key: key, op: op, kernel: kernel, released: requests.Released, bytes: bytes})
	}
	return kernel, err
}

func (p *planner) loadNode(choice registrar.Choice, in, out []operator.Info) *backend.Node {
	node := &backend.Node{In: slices.Clone(in), Out: slices.Clone(out)}
	unseal.Node(node).Threads, unseal.Node(node).Vault = p.settings.threads, p.settings.weights
	for i, info := range in {
		node.In[i].DType = choice.InTypes[i]
		if info.Const != nil {
			node.In[i].Const = castConstant(info.Const, choice.InTypes[i])
		}
	}
	for i := range out {
		node.Out[i].DType = choice.OutTypes[i]
	}
	return node
}
