package scheduler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/link"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Trust is a set of beliefs about dims that a plan was compiled under, and that inputs may belie.
type Trust uint8

// The beliefs.
const (
	SameNames   Trust = 1 << iota // dims of one name are equal
	Assumptions                   // those that a [graph.Graph.Cautious] graph would not make
)

var errAssumed = errors.New("the plan was made for other dims")

// Trusts returns the beliefs for which the plan may refuse inputs that its graph would run.
func (p *Plan) Trusts() (trusted Trust) {
	if p.assumes {
		trusted = Assumptions
	}
	seen := map[string]bool{}
	for _, input := range p.inputs {
		for _, d := range p.slots[input.slot].info.Shape {
			name, named := d.Name()
			if named && seen[name] {
				return trusted | SameNames
			}
			seen[name] = true
		}
	}
	return trusted
}

// Belied returns the belief that a run's error refutes, if any.
func Belied(err error) Trust {
	if fault, ok := errors.AsType[*graph.InputError](err); ok && fault.Symbol != "" {
		return SameNames
	}
	if errors.Is(err, errAssumed) || errors.Is(err, operator.ErrWidens) {
		return Assumptions
	}
	return 0
}

// checkAssumptions refuses inputs for which the dims that rewrites relied on are not the true ones.
func (p *Plan) checkAssumptions(in []link.Cell) error {
	symbol := func(name string) (int, bool) {
		wanted := tensor.Symbol(name)
		for i, input := range p.inputs {
			if axis := slices.Index(p.slots[input.slot].info.Shape, wanted); axis >= 0 && axis < len(in[i].Dims) {
				return in[i].Dims[axis], true
			}
		}
		return 0, false
	}
	for _, a := range p.assumptions {
		if err := a.Check(symbol); err != nil {
			return &graph.NodeError{Node: a.Node, Operator: operator.Name(operator.Reshape{}), Err: fmt.Errorf("%w: %w", errAssumed, err)}
		}
	}
	return nil
}
