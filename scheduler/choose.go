package scheduler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/scheduler/internal/weights"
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
	v := p.assignmentOf(n)
	if v == nil {
		return p.chooseKernels(s, n, in, out, p.Backends)
	}
	backends := p.backendsFor(n, v.backend)
	s.why = v.why
	if len(backends) > 0 && backends[0] == v.backend {
		taken, err := p.chooseKernels(s, n, in, out, backends[:1])
		if err == nil && s.device == nil && v.force == unforced {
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
	p.preferWide(choices, n)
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
			var loaded *weights.Weight
			var requests *backend.Requests
			loaded, requests, err = p.load(n.Op, choice, rank, p.precisionOf(in), typedAs(in, choice.InTypes), typedAs(out, choice.OutTypes))
			if errors.Is(err, backend.ErrDeclined) {
				continue
			} else if err != nil {
				return operands{}, err
			}
			kernel = loaded.Kernel
			if s.kernels == nil {
				released, s.weights = requests.Released, loaded.Largest
				p.noteUnpackers(requests.Unpackers, in, choice.InTypes)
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
	s.backend, s.device, s.outTypes = chosen.Backend, p.settings.deviceOf(chosen.Backend), chosen.OutTypes
	return operands{chosen.InTypes, released}, nil
}
