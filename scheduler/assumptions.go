package scheduler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// assumptions is a set of those which a program was compiled under and which inputs may violate.
type assumptions uint8

const (
	sameNames   assumptions = 1 << iota // dims of one name are equal
	usualDims                           // those that a [graph.Graph.Cautious] graph would not make
	usualBranch                         // a run takes the program's [branch]
)

var errAssumed = errors.New("the plan was made for other dims")

// assumed returns those for which the program may refuse inputs that its graph would run.
func (p *program) assumed() (made assumptions) {
	if p.assumes {
		made = usualDims
	}
	if p.branch != nil {
		made |= usualBranch
	}
	seen := map[string]bool{}
	for _, input := range p.inputs {
		for _, d := range p.slots[input.slot].info.Shape {
			name, named := d.Name()
			if named && seen[name] {
				return made | sameNames
			}
			seen[name] = true
		}
	}
	return made
}

// violated returns the assumption that a run's error refutes, if any.
func violated(err error) assumptions {
	if fault, ok := errors.AsType[*graph.InputError](err); ok && fault.Symbol != "" {
		return sameNames
	}
	if errors.Is(err, errAssumed) || errors.Is(err, operator.ErrWidens) {
		return usualDims
	}
	if errors.Is(err, errOtherBranch) {
		return usualBranch
	}
	return 0
}

// checkAssumptions refuses inputs for which the dims that rewrites relied on are not the true ones.
func (p *program) checkAssumptions(in []backend.Cell) error {
	symbol := func(name string) (int, bool) {
		wanted := tensor.Symbol(name)
		for i, input := range p.inputs {
			if axis := slices.Index(p.slots[input.slot].info.Shape, wanted); axis >= 0 && axis < len(in[i].Dims) {
				return in[i].Dims[axis], true
			}
		}
		return 0, false
	}
	for _, a := range p.reshapes {
		if err := a.Check(symbol); err != nil {
			return &graph.NodeError{Node: a.Node, Operator: operator.Name(operator.Reshape{}), Err: fmt.Errorf("%w: %w", errAssumed, err)}
		}
	}
	return nil
}
