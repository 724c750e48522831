package outline

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon/tenon/onnx"
)

// DOT returns the graph for Graphviz. A body is a box, a weight is a line in the node that reads it,
// and the nodes of the marked operators are red.
func DOT(o *onnx.Outline, marked []string) string {
	d := drawing{marked: marked}
	d.graph(o, map[string]source{})
	return "digraph model {\nnode [shape=box, style=rounded, fontname=Helvetica, fontsize=10];\n" + d.nodes.String() + d.edges.String() + "}\n"
}

// drawing keeps edges apart, since an edge inside a box would draw both of its ends into the box.
type drawing struct {
	nodes, edges strings.Builder
	marked       []string
	count        int
}

// source is where a value comes from: a drawn node, or else a weight of a type.
type source struct {
	node   int
	weight string
}

// graph returns the nodes that it drew for the outputs.
func (d *drawing) graph(o *onnx.Outline, sources map[string]source) (outputs []int) {
	for _, w := range o.Weights {
		sources[w.Name] = source{weight: w.Type.String()}
	}
	for _, input := range o.Inputs {
		sources[input.Name] = source{node: d.port(input)}
	}
	for _, n := range Sorted(o) {
		if n.Operator == "Constant" && len(n.Outputs) == 1 && sources[n.Outputs[0]].weight != "" {
			continue
		}
		lines, style := []string{Operator(n), n.Name}, ""
		for _, name := range n.Inputs {
			if weight := sources[name].weight; weight != "" {
				lines = append(lines, weight)
			}
		}
		if slices.Contains(d.marked, Operator(n)) {
			style = ", color=red, fontcolor=red"
		}
		id := d.node(style, lines...)
		for _, name := range n.Inputs {
			d.edge(sources[name].node, id)
		}
		for i, body := range n.Bodies {
			fmt.Fprintf(&d.nodes, "subgraph cluster_%d_%d {\nlabel=%s;\n", id, i, label(fmt.Sprint("body ", i), n.Name))
			for _, output := range d.graph(body, maps.Clone(sources)) {
				d.edge(output, id)
			}
			d.nodes.WriteString("}\n")
		}
		for _, name := range n.Outputs {
			sources[name] = source{node: id}
		}
		delete(sources, "")
	}
	for _, output := range o.Outputs {
		outputs = append(outputs, d.port(output))
		d.edge(sources[output.Name].node, d.count)
	}
	return outputs
}

func (d *drawing) port(p onnx.Port) int {
	if !p.Type.Present() {
		return d.node(", shape=ellipse", p.Name)
	}
	return d.node(", shape=ellipse", p.Name, p.Type.String())
}

func (d *drawing) node(style string, lines ...string) int {
	d.count++
	fmt.Fprintf(&d.nodes, "n%d [label=%s%s];\n", d.count, label(lines...), style)
	return d.count
}

func (d *drawing) edge(from, to int) {
	if from > 0 {
		fmt.Fprintf(&d.edges, "n%d -> n%d;\n", from, to)
	}
}

// label quotes lines so that Graphviz shows them as they are: it reads escapes such as \N, and entities such as &lt;.
func label(lines ...string) string {
	const longest = 200
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	for i, line := range lines {
		lines[i] = escape.Replace(Printable(fmt.Sprintf("%.*s", longest, line)))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}

// Printable replaces the characters of a file's text that would not show, or would steer a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
