package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/outline"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

type inspectFlags struct {
	openFlags
	dims      map[string]int
	plan, dot bool
}

func inspectCommand(extensions []tenon.Extension) *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL [INPUT...]",
		Short: "Show a model's inputs, outputs, operators, size, cost and plan",
		Long: `Show a model's inputs, outputs, operators, size, cost and plan.

Cost and memory come from one run, on the INPUTs or else on generated ones. A
model that cannot be opened is still described, and the exit code says why.`,
		Example: `  tenon inspect resnet50.onnx
  tenon inspect minilm.onnx --dim batch=8,seq=128 --plan
  tenon inspect resnet50.onnx --dot | dot -Tsvg > resnet50.svg`,
		Args: needs("model"),
		RunE: f.run,
	}
	f.register(cmd, extensions)
	cmd.Flags().StringToIntVar(&f.dims, "dim", nil, "sizes for generated inputs, each a `NAME=N`, as batch=8,seq=128 (default 1)")
	cmd.Flags().BoolVar(&f.plan, "plan", false, "print each step's kernel, casts and memory too")
	cmd.Flags().BoolVar(&f.dot, "dot", false, "print only the file's graph, for Graphviz; unsupported nodes are red")
	return cmd
}

func (f *inspectFlags) run(cmd *cobra.Command, args []string) error {
	graph, metadata, err := outline.Read(args[0])
	if err != nil {
		return err
	}
	var steps int
	var operations float64
	model, err := f.open(args[0], tenon.Observe(func(e tenon.Event) { steps, operations = steps+1, operations+e.Operations }))
	if err == nil {
		defer model.Close()
		graph.Inputs, graph.Outputs = model.Inputs(), model.Outputs() // inference knows better than the file
	}
	var lacking []string
	if unsupported, ok := errors.AsType[*tenon.UnsupportedError](err); ok {
		for _, op := range unsupported.Operators {
			lacking = append(lacking, outline.Operator(onnx.OutlineNode{Domain: op.Domain, Operator: op.Name}))
		}
	}
	w := cmd.OutOrStdout()
	if f.dot {
		fmt.Fprint(w, outline.DOT(graph, lacking))
		return err
	}
	describe(w, graph, metadata)
	if lacking != nil {
		section(w, "unsupported", strings.Join(lacking, ", "))
	}
	if err != nil {
		return err
	}
	in, err := f.try(cmd.Context(), model, args[1:])
	switch {
	case err == nil:
		section(w, "cost", fmt.Sprintf("%s operations in %d steps, for %s", metric(operations, ""), steps, in))
		section(w, "memory", memoryOf(model.Explain())...)
	case len(args) > 1 || len(f.dims) > 0 || cmd.Context().Err() != nil:
		return err
	default:
		section(w, "cost", "unknown, since generated inputs do not suit the model; give INPUT files or --dim", err.Error())
	}
	if f.plan {
		fmt.Fprint(w, "\n", model.Explain())
	}
	return nil
}

// try runs the model once, and describes the inputs.
func (f *inspectFlags) try(ctx context.Context, model *tenon.Model, files []string) (string, error) {
	in, err := inputsOf(cases.Workload{Dims: f.dims}, model.Inputs(), files)
	if err == nil {
		_, err = model.Run(ctx, in)
	}
	var types []string
	for _, port := range model.Inputs() {
		types = lists.AppendNew(types, fmt.Sprint(in[port.Name]))
	}
	return cmp.Or(strings.Join(types, ", "), "no inputs"), err
}

func memoryOf(plan string) (lines []string) {
	for line := range strings.Lines(plan) {
		var arena, scratch float64
		if _, err := fmt.Sscanf(line, "arena %f bytes, scratch %f bytes", &arena, &scratch); err == nil {
			lines = append(lines, fmt.Sprintf("%s of arena and %s of scratch for each run, besides weights, inputs and outputs", metric(arena, "B"), metric(scratch, "B")))
		}
	}
	return lines
}

func describe(w io.Writer, graph *onnx.Outline, metadata onnx.Metadata) {
	var opsets, properties []string
	for _, domain := range slices.Sorted(maps.Keys(metadata.Opsets)) {
		opsets = append(opsets, fmt.Sprint(cmp.Or(domain, "ai.onnx"), " ", metadata.Opsets[domain]))
	}
	for _, key := range slices.Sorted(maps.Keys(metadata.Properties)) {
		properties = append(properties, fmt.Sprintf("%s: %.80s", key, metadata.Properties[key]))
	}
	section(w, "producer", fmt.Sprintf("%s, IR version %d", cmp.Or(strings.TrimSpace(metadata.Producer+" "+metadata.ProducerVersion), "unnamed"), metadata.IRVersion))
	section(w, "opsets", strings.Join(opsets, ", "))
	section(w, "metadata", properties...)
	section(w, "inputs", lists.Map(graph.Inputs, portLine)...)
	section(w, "outputs", lists.Map(graph.Outputs, portLine)...)

	nodes, elements := map[string]int{}, map[tensor.DType]int{}
	outline.Count(graph, nodes, elements)
	var weights, operators []string
	for _, dtype := range slices.Sorted(maps.Keys(elements)) {
		n := float64(elements[dtype])
		weights = append(weights, fmt.Sprintf("%s %v (%s)", metric(n, ""), dtype, metric(n*float64(dtype.Bits())/8, "B")))
	}
	section(w, "parameters", cmp.Or(strings.Join(weights, ", "), "none in tensors"))
	names := slices.Sorted(maps.Keys(nodes))
	slices.SortStableFunc(names, func(a, b string) int { return nodes[b] - nodes[a] })
	for line := range slices.Chunk(names, 6) {
		for i, name := range line {
			line[i] = fmt.Sprint(name, " ", nodes[name])
		}
		operators = append(operators, strings.Join(line, ", "))
	}
	section(w, "operators", operators...)
}

func portLine(port tenon.Port) string {
	if !port.Type.Present() {
		return port.Name
	}
	return port.Name + ": " + port.Type.String()
}

func section(w io.Writer, title string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(w, "%-13s%s\n", title, outline.Printable(line))
		title = ""
	}
}
