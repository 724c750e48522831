package standard

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

func controlRules() []rewrite.Rule {
	return []rewrite.Rule{rewrite.On("inline the known branch", rewrite.Canonical, inlineBranch)}
}

func inlineBranch(e *rewrite.Editor, n *graph.Node, _ operator.If) {
	condition, known := n.In[0].Ints()
	if !known || len(condition) != 1 {
		return
	}
	body := n.Bodies[0]
	if condition[0] == 0 {
		body = n.Bodies[1]
	}
	replaceOutputs(e, n, e.Inline(body, n.In[1:]...)...)
}
