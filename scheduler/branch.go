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

// A merged decoder is one If, whose condition is an input: one branch starts a cache, and the other adds to it. Inside
// a branch no cache grows in place and no product is shared, so each branch gets a program of its own.

var errOtherBranch = errors.New("the plan was made for the other branch")

// branch is the value that a program assumes of an input that is the condition of an If.
type branch struct {
	input  int
	value  bool
	starts bool // it is the branch that reads no fed input
}

// continuingBranch returns the branch that reads fed inputs, of an If whose other branch reads none, or nil.
func continuingBranch(g *graph.Graph, feeds []feed) *branch {
	isFed := func(input int) bool {
		return slices.ContainsFunc(feeds, func(f feed) bool { return f.input == input })
	}
	for _, n := range g.Nodes() {
		if _, branches := n.Op.(operator.If); !branches {
			continue
		}
		continues := func(body *graph.Graph) bool {
			for i, v := range n.In[1:] {
				if body.Inputs[i].Used() && isFed(slices.Index(g.Inputs, v)) {
					return true
				}
			}
			return false
		}
		input := slices.Index(g.Inputs, n.In[0])
		if input >= 0 && !isFed(input) && n.In[0].Sized() && n.In[0].Len() == 1 && continues(n.Bodies[0]) != continues(n.Bodies[1]) {
			return &branch{input: input, value: continues(n.Bodies[0])}
		}
	}
	return nil
}

// takeBranch makes a constant of the condition, so that rewrites inline the branch. It returns nil if there is no such If.
func (c *compiler) takeBranch(g *graph.Graph, feeds []feed) *branch {
	b := continuingBranch(g, feeds)
	if b == nil || !c.hasVariants || c.NoRewrites {
		return nil
	}
	if c.startingBranch {
		b.value, b.starts = !b.value, true
	}
	condition := g.Inputs[b.input]
	g.Replace(condition, graph.NewBuilder(g).Constant(tensor.Of([]bool{b.value}, condition.Dims()...)))
	return b
}

// checkBranch is given inputs of the right dtypes. A condition of the wrong dims is left for binding to refuse.
func (p *program) checkBranch(in map[string]tensor.Value) error {
	name := p.inputs[p.branch.input].name
	condition, err := onHost(in[name])
	if err != nil {
		return fmt.Errorf("input %q: %w", name, err)
	}
	if values, _ := tensor.Data[bool](condition); len(values) == 1 && values[0] != p.branch.value {
		return errOtherBranch
	}
	return nil
}

// onHost fetches a value if it lies on a device.
func onHost(v tensor.Value) (tensor.Value, error) {
	if resident, _ := v.(*backend.DeviceTensor); resident != nil {
		return resident.Download()
	}
	return v, nil
}
