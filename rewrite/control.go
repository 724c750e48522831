package rewrite

import (
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
)

func controlRules() []Rule {
	return []Rule{On("inline the known branch", Canonical, inlineBranch)}
}

func inlineBranch(e *Editor, n *graph.Node, _ operator.If) {
	condition, known := n.In[0].Ints()
	if !known || len(condition) != 1 {
		return
	}
	body := n.Bodies[0]
	if condition[0] == 0 {
		body = n.Bodies[1]
	}
	for i, v := range e.Inline(body, n.In[1:]...) {
		e.Replace(n.Out[i], v)
	}
}
