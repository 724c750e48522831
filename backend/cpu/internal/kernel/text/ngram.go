package text

import (
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
)

// countNGrams keeps the n-grams as a trie, whose root is node 0.
type countNGrams struct {
	backend.In1[operator.NGramCount, int64, float32]
	children map[edge]int
	columns  []int // of each node, or -1 if no n-gram ends there
}

type edge struct {
	parent int
	token  int64
}

func (k countNGrams) Load(op operator.NGramCount, n *backend.Node) (backend.Binder[operator.NGramCount], error) {
	k.children, k.columns = make(map[edge]int, len(op.Grams)), []int{-1}
	for _, gram := range op.Grams {
		if gram.Column < 0 || gram.Column >= op.Columns {
			return nil, fmt.Errorf("an n-gram has column %d, want 0 to %d", gram.Column, op.Columns-1)
		}
		node := 0
		for _, token := range gram.Tokens {
			e := edge{node, token}
			node = k.children[e]
			if node == 0 {
				node = len(k.columns)
				k.children[e], k.columns = node, append(k.columns, -1)
			}
		}
		k.columns[node] = gram.Column
	}
	n.Reserve(pace.MapBytes[edge, int](max(len(k.children), len(op.Grams))) + 8*cap(k.columns))
	return k, nil
}

func (k countNGrams) Bind(op operator.NGramCount, n *backend.Node) (backend.Step, error) {
	rows := n.Out[0].Len() / op.Columns
	length := n.In[0].Len() / rows
	return backend.Split(rows, float64(40*length+op.Columns/8), func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		for row := lo; row < hi; row++ {
			k.count(pace.Of(f), y[row*op.Columns:][:op.Columns], x[row*length:][:length], op.MaxSkip)
		}
	}), nil
}

func (k countNGrams) count(pacer pace.Pacer, counts []float32, tokens []int64, maxSkip int) {
	clear(counts)
	follow := func(node int, token int64) int {
		pacer.Spend(20)
		node = k.children[edge{node, token}]
		if node != 0 && k.columns[node] >= 0 {
			counts[k.columns[node]]++
		}
		return node
	}
	for start, token := range tokens {
		first := follow(0, token)
		for skip := 0; first != 0 && skip <= maxSkip && start+skip+1 < len(tokens); skip++ {
			for node, at := first, start+skip+1; node != 0 && at < len(tokens); at += skip + 1 {
				node = follow(node, tokens[at])
			}
		}
	}
}
