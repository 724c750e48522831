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

// Count adds up the nodes of a graph and its bodies by operator, and the elements of their weights by dtype.
func Count(o *onnx.Outline, operators map[string]int, elements map[tensor.DType]int) {
	for _, w := range o.Weights {
		n, _ := w.Type.Shape.Size().Int()
		elements[w.Type.DType] += max(n, 0)
	}
	for _, n := range o.Nodes {
		operators[Operator(n)]++
		for _, body := range n.Bodies {
			Count(body, operators, elements)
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

// Sorted returns the nodes so that each follows those that it reads, which a file need not do.
func Sorted(o *onnx.Outline) (sorted []onnx.OutlineNode) {
	producer := map[string]int{}
	for i, n := range o.Nodes {
		for _, name := range n.Outputs {
			producer[name] = i
		}
	}
	delete(producer, "")

	seen := make([]bool, len(o.Nodes))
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
