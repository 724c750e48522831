package command

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/results"
	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/pool/clock"
)

type runFlags struct {
	openFlags
	inputs                 inputFlags
	ranker                 results.Ranker
	output, format, labels string
	want, set              []string
	batch                  int
	explain                bool
}

var runFormats = []string{"text", "json", "csv", "npy", "pb"}

func runCommand(extensions []tenon.Extension) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL [INPUT...]",
		Short: "Run a model on tensors, images or the rows of a table",
		Long: `Run a model on tensors, images or the rows of a table.

Each INPUT is a file, in the order of the model's inputs, or name=file:

  .npy, .pb    NumPy's array, or ONNX's TensorProto and its kin
  .npz         NumPy's arrays, by input
  .json        nested arrays, or an object of them by input
  .png, .jpg   an image, resized to the input's dims; also WebP, BMP, TIFF, GIF
  .csv, .tsv   a table; alone, or as - for standard input, it gives a row of
               results for each of its rows, which no other row affects

A small value may stand in place of a named file, in JSON: rate=16000.`,
		Example: `  tenon run resnet50.onnx cat.jpg --shorter 256 --mean .485,.456,.406 --std .229,.224,.225 --labels classes.txt --softmax
  tenon run churn.onnx customers.csv --keep id --output scores.csv
  tenon run minilm.onnx tokens.json --format json
  tenon run mlp.onnx x.npy --want hidden --want scores --set fc1.bias=zeros.npy
  tenon run minilm.onnx input_ids=ids.npy attention_mask=mask.npy --output out --format npy`,
		Args: needs("model"),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "write to `PATH`: a file, or for npy and pb a folder that gets output_0, output_1, ...")
	flags.StringVar(&f.format, "format", "", "text, json, csv, npy or pb (default by --output's extension, and pb if it has none; printed, text or a table's csv)")
	complete(cmd, "format", runFormats...)
	flags.IntVar(&f.ranker.Top, "top", 0, "give the `N` best classes in place of all scores (default 5 with --labels or --softmax)")
	flags.StringVar(&f.labels, "labels", "", "name the classes by the lines of this `FILE`")
	flags.BoolVar(&f.ranker.Softmax, "softmax", false, "turn the classes' scores into probabilities")
	flags.StringArrayVar(&f.want, "want", nil, "give the value of this `NAME`, any in the graph, in place of the outputs; repeat for more")
	flags.StringArrayVar(&f.set, "set", nil, "override a weight or inner value, as `NAME=FILE` or NAME=JSON; repeat for more")
	flags.BoolVar(&f.explain, "explain", false, "print the plan; with no INPUT, do not run it")
	f.register(cmd, extensions)
	f.inputs.image.register(cmd)
	flags.IntVar(&f.batch, "batch", 1024, "score a table up to `N` rows at a time, if the model is proven to keep rows apart")
	f.inputs.text.register(cmd)
	return cmd
}

// formatOfOutput is the format that --output implies.
func (f *runFlags) formatOfOutput(oneTable bool) (string, error) {
	printed := "text"
	if oneTable {
		printed = "csv"
	}
	info, err := os.Stat(f.output)
	switch ext := extension(f.output); {
	case err == nil && info.IsDir():
		return "pb", nil
	case ext == "json" || ext == "jsonl":
		return "json", nil
	case ext == "csv":
		return "csv", nil
	case ext == "npy" || ext == "pb":
		return "", usagef("--output is %s, but %s files go into a folder: use --output DIR --format %[2]s", f.output, ext)
	case f.output == "" || ext == "txt" || err == nil && !info.Mode().IsRegular():
		return printed, nil
	case ext == "":
		return "pb", nil
	}
	return "", usagef("--output is %s, want a name that ends in .csv, .json, .jsonl or .txt, a folder, or a --format", f.output)
}

// settle checks the flags and fills in those whose defaults depend on others.
func (f *runFlags) settle(cmd *cobra.Command, oneTable bool) (err error) {
	if f.output == "-" {
		f.output = ""
	}
	if f.format == "" {
		f.format, err = f.formatOfOutput(oneTable)
		if err != nil {
			return err
		}
	}
	switch {
	case !slices.Contains(runFormats, f.format):
		return usagef("--format is %q, want one of %s", f.format, strings.Join(runFormats, ", "))
	case f.toFolder() && f.output == "":
		return usagef("--format %s needs --output DIR", f.format)
	case f.batch < 1 || f.ranker.Top < 0:
		return usagef("--batch is %d and --top is %d, want 1 or more", f.batch, f.ranker.Top)
	}
	f.ranker.Twice = sync.OnceFunc(func() {
		fmt.Fprintln(cmd.ErrOrStderr(), "tenon: the scores already sum to 1; leave out --softmax if the model gives probabilities")
	})
	if f.labels != "" || f.ranker.Softmax {
		f.ranker.Top = cmp.Or(f.ranker.Top, 5)
	}
	if f.labels != "" {
		f.ranker.Labels, err = f.inputs.text.readLabels(f.labels)
	}
	return err
}

// refuseIdle refuses flags that would do nothing, since no input is of their kind.
func refuseIdle(cmd *cobra.Command, kind string, flags ...string) error {
	if at := slices.IndexFunc(flags, cmd.Flags().Changed); at >= 0 {
		return usagef("--%s is for %s, but no input is one", flags[at], kind)
	}
	return nil
}

// choices returns the options for --want and --set.
func (f *runFlags) choices() ([]tenon.Option, error) {
	var wanted, overridden []string
	for _, name := range f.want {
		wanted = lists.AppendNew(wanted, name)
	}
	for _, set := range f.set {
		name, value, _ := strings.Cut(set, "=")
		if name == "" || value == "" {
			return nil, usagef("--set is %q, want NAME=FILE or NAME=JSON", set)
		}
		overridden = lists.AppendNew(overridden, name)
	}
	return []tenon.Option{tenon.Outputs(wanted...), tenon.Override(overridden...)}, nil
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	options, err := f.choices()
	if err != nil {
		return err
	}
	hasInputs := len(args) > 1
	oneTable := false
	if len(args) == 2 && isTable(args[1]) {
		_, _, named := splitInput(nil, args[1])
		oneTable = !named
	}
	if oneTable && len(f.set) > 0 {
		return usagef("with --set, the rows of %s would share one run, in which they may affect each other; to have that, give the table as NAME=FILE", args[1])
	}
	args = slices.Concat(args, f.set) // once it is overridden, a value is an input like any other
	if err := f.settle(cmd, oneTable); err != nil {
		return err
	}
	if !slices.ContainsFunc(args[1:], isTable) {
		if err := refuseIdle(cmd, "a table", "batch", "columns", "keep", "separator", "decimal", "header", "empty-rows"); err != nil {
			return err
		}
	}
	start := clock.Now()
	model, err := f.open(args[0], options...)
	if err != nil {
		return err
	}
	defer model.Close()
	opening, forScripts := clock.Since(start), f.format == "csv" || f.format == "json"
	if err := f.spare(sourcesOf(cmd, model, append([]string{f.labels}, args...)...), len(model.Outputs())); err != nil {
		return err
	}
	if f.explain {
		w := cmd.OutOrStdout()
		if forScripts {
			w = cmd.ErrOrStderr()
		}
		fmt.Fprintln(w, model.Explain())
		if !hasInputs && len(model.Inputs()) > len(f.set) {
			return nil
		}
	}
	f.inputs.stdin, f.inputs.notes = interruptible{cmd.Context(), cmd.InOrStdin()}, cmd.ErrOrStderr()
	f.inputs.model, f.inputs.opening = args[0], append(options, tenon.With(f.extensions...))
	if oneTable {
		if err := f.inputs.image.refuseIdle(cmd); err != nil {
			return err
		}
	}
	if oneTable && forScripts {
		return f.streamTable(cmd, model, args[1])
	}
	if len(f.inputs.text.table.Keep) > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "tenon: the columns of --keep are only left out; they are copied when a lone table gives csv or json")
	}
	var out tenon.Values
	var running time.Duration
	if oneTable {
		out, running, err = f.runTable(cmd, model, args[1])
	} else {
		out, running, err = f.runFiles(cmd, model, args[1:])
	}
	if err != nil {
		return err
	}
	times := fmt.Sprintf("opened in %s, first run in %s\n", duration(opening), duration(running))
	if f.toFolder() {
		if err := f.writeFolder(model.Outputs(), out); err != nil {
			return err
		}
		f.output = "" // the summary is printed
	}
	return writeTo(cmd, f.output, func(w io.Writer) error {
		switch f.format {
		case "json":
			return results.WriteJSON(w, model.Outputs(), out, f.ranker)
		case "csv":
			return results.WriteCSV(w, model.Outputs(), out, f.ranker)
		}
		if err := results.WriteText(w, model.Outputs(), out, f.ranker); err != nil {
			return err
		}
		_, err := io.WriteString(w, times)
		return err
	})
}

func (f *runFlags) runFiles(cmd *cobra.Command, model *tenon.Model, args []string) (tenon.Values, time.Duration, error) {
	in, err := f.inputs.read(model.Inputs(), args)
	err = cmp.Or(err, f.inputs.image.refuseIdle(cmd))
	if err != nil {
		return nil, 0, err
	}
	if err := f.inputs.hold(model, in); err != nil {
		return nil, 0, err
	}
	start := clock.Now()
	out, err := model.Run(cmd.Context(), in)
	return out, clock.Since(start), err
}

// writeTo sends text to a file, which an error leaves as it was, or else to standard output.
func writeTo(cmd *cobra.Command, path string, fill func(io.Writer) error) error {
	if path == "" || path == "-" {
		return fill(cmd.OutOrStdout())
	}
	return atomicfile.Output(path, fill)
}
