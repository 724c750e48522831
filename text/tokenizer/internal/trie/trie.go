// Package trie finds which of a fixed set of strings start a text.
package trie

import (
	"bytes"
	"maps"
	"slices"
)

// Node is a prefix of some key.
type Node int32

// Root is the empty prefix, and None is what follows a byte that no key continues with.
const (
	Root Node = 0
	None Node = -1
)

// Trie maps strings to ids. A node's children lie side by side, so that one search of labels finds a child.
type Trie struct {
	nodes  []node
	labels []byte    // the byte that leads to each node
	first  [256]Node // the root's children, which most walks never get past
}

type node struct {
	children, end Node
	id            int32 // -1 if no key ends here
}

// New builds a trie of the keys, whose ids must not be negative.
func New(ids map[string]int32) *Trie {
	t := &Trie{nodes: []node{{}}, labels: []byte{0}}
	t.fill(ids)
	for b := range t.first {
		t.first[b] = t.search(Root, byte(b))
	}
	return t
}

func (t *Trie) fill(ids map[string]int32) {
	type subtree struct {
		node  Node
		depth int
		keys  []string
	}
	for pending := []subtree{{Root, 0, slices.Sorted(maps.Keys(ids))}}; len(pending) > 0; {
		s := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		n := node{children: Node(len(t.nodes)), id: -1}
		keys := s.keys
		if len(keys) > 0 && len(keys[0]) == s.depth {
			n.id = ids[keys[0]]
			keys = keys[1:]
		}
		for len(keys) > 0 {
			label := keys[0][s.depth]
			count := 1
			for count < len(keys) && keys[count][s.depth] == label {
				count++
			}
			pending = append(pending, subtree{Node(len(t.nodes)), s.depth + 1, keys[:count]})
			t.nodes = append(t.nodes, node{})
			t.labels = append(t.labels, label)
			keys = keys[count:]
		}
		n.end = Node(len(t.nodes))
		t.nodes[s.node] = n
	}
}

// Next returns the node that b leads to, or None.
func (t *Trie) Next(from Node, b byte) Node {
	if from == Root {
		return t.first[b]
	}
	return t.search(from, b)
}

func (t *Trie) search(from Node, b byte) Node {
	n := t.nodes[from]
	index := bytes.IndexByte(t.labels[n.children:n.end], b)
	if index < 0 {
		return None
	}
	return n.children + Node(index)
}

// ID returns the id of the key that ends at a node, or -1.
func (t *Trie) ID(at Node) int32 { return t.nodes[at].id }

// Find returns the node of a prefix, or None.
func (t *Trie) Find(prefix string) Node {
	at := Root
	for i := 0; i < len(prefix) && at != None; i++ {
		at = t.Next(at, prefix[i])
	}
	return at
}

// Longest returns the longest key that is from's prefix and then the first length bytes of text. If there is none, length is 0.
func (t *Trie) Longest(from Node, text []byte) (id int32, length int) {
	for i := 0; i < len(text) && from != None; i++ {
		from = t.Next(from, text[i])
		if from != None && t.ID(from) >= 0 {
			id, length = t.ID(from), i+1
		}
	}
	return id, length
}

// Skip returns how many bytes at the start of text begin no key.
func (t *Trie) Skip(text []byte) int {
	for i, b := range text {
		if t.first[b] != None {
			return i
		}
	}
	return len(text)
}
