// Package outline counts, orders and draws the graph of a model's file.
package outline

import (
	"strings"

	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

// Read reads a model's file, but not its weights.
func Read(path string) (o *onnx.Outline, metadata onnx.Metadata, err error) {
	err = onnx.File(path).Read(func(file *onnx.Contents) (err error) {
		o, metadata, err = onnx.ReadOutline(file.Data)
		return err
	})
	return o, metadata, err
}

// Operator returns a node's operator, with its domain unless that is the default.
func Operator(n onnx.OutlineNode) string { return strings.TrimPrefix(n.Domain+"."+n.Operator, ".") }

// Counts is what a graph and its bodies hold.
type Counts struct {
	Operators map[string]int
	Elements  map[tensor.DType]int // of weights
}

// Count counts nodes and weights.
func Count(o *onnx.Outline) Counts {
	c := Counts{map[string]int{}, map[tensor.DType]int{}}
	c.add(o)
	return c
}

func (c Counts) add(o *onnx.Outline) {
	for _, w := range o.Weights {
		n, _ := w.Type.Shape.Size().Int()
		c.Elements[w.Type.DType] += max(n, 0)
	}
	for _, n := range o.Nodes {
		c.Operators[Operator(n)]++
		for _, body := range n.Bodies {
			c.add(body)
		}
	}
}

// reads returns the names that a node and its bodies read.
func reads(n onnx.OutlineNode) []string {
	names := append([]string{}, n.Inputs...)
	for _, body := range n.Bodies {
		for _, inner := range body.Nodes {
			names = append(names, reads(inner)...)
		}
		for _, output := range body.Outputs {
			names = append(names, output.Name)
		}
	}
	return names
}

func producers(o *onnx.Outline) map[string]int {
	at := map[string]int{}
	for i, n := range o.Nodes {
		for _, name := range n.Outputs {
			at[name] = i
		}
	}
	delete(at, "")
	return at
}

// Sorted returns the nodes so that each follows those that it reads, which a file need not do.
func Sorted(o *onnx.Outline) (sorted []onnx.OutlineNode) {
	producer, seen := producers(o), make([]bool, len(o.Nodes))
	var visit func(i int)
	visit = func(i int) {
		if seen[i] {
			return
		}
		seen[i] = true
		for _, name := range reads(o.Nodes[i]) {
			if at, ok := producer[name]; ok {
				visit(at)
			}
		}
		sorted = append(sorted, o.Nodes[i])
	}
	for i := range o.Nodes {
		visit(i)
	}
	return sorted
}
