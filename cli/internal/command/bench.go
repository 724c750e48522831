package command

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/bench"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

type benchFlags struct {
	options            bench.Options
	devices            deviceFlags
	dtypes             []string
	shapes, attributes []string
	dims               map[string]int
	steps              bool
	precision          string
	format, output     string
}

func benchCommand(extensions []tenon.Extension) *cobra.Command {
	f := benchFlags{options: bench.Options{Extensions: extensions}}
	cmd := &cobra.Command{
		Use:   "bench OPERATOR | MODEL [MODEL.onnx...] [INPUT...]",
		Short: "Compare kernels by dtype, backend and candidate",
		Long: `Compare kernels by dtype, backend and candidate.

An OPERATOR runs on random numbers of the given shapes, or else of typical ones.
With int8 or uint8, an operator that has weights is quantised; with int4 or
uint4, FC's weight alone is. A MODEL and its INPUTs are as for profile, and
--dtypes then says how its weights are stored; with int8 or int4 it is quantised
as by tenon quantize. Further .onnx files run beside it, on the same inputs.`,
		Example: `  tenon bench FC --dtypes float64,float32,float16,bfloat16,int8
  tenon bench Conv --shapes 1x32x56x56,64x32x3x3 --attr strides=2,2 --format html --output conv.html
  tenon bench LayerNorm --backward
  tenon bench minilm.onnx --dim batch=1,seq=128 --dtypes float32,float16,int8 --steps
  tenon bench minilm.onnx minilm_int8.onnx tokens.json`,
		Args: needs("operator or model"),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.dtypes, "dtypes", []string{"float32"}, "the dtypes to compare")
	flags.StringSliceVar(&f.options.Backends, "backend", backendOrder(nil, extensions), "the backends to compare")
	completeBackends(cmd, extensions)
	f.devices.register(cmd)
	flags.StringSliceVar(&f.options.Candidates, "kernels", nil, "the named kernels to compare (default all)")
	flags.StringArrayVar(&f.shapes, "shapes", nil, "an operator's inputs, as 8x512,512x64; an item in brackets is int64 values, as [2 -1]; repeat for more cases")
	flags.StringArrayVar(&f.attributes, "attr", nil, "an operator's attribute, as pads=1,1,1,1; repeat for more")
	flags.StringToIntVar(&f.dims, "dim", nil, "sizes for a model's generated inputs, each a `NAME=N`, as batch=8,seq=128 (default 1)")
	flags.BoolVar(&f.options.Backward, "backward", false, "time an operator's gradients")
	flags.BoolVar(&f.steps, "steps", false, "time each step of a model too")
	flags.IntVar(&f.options.Threads, "threads", 0, "the most threads that a run may use (default all)")
	registerPrecision(cmd, &f.precision)
	flags.DurationVar(&f.options.Time, "time", 300*time.Millisecond, "how long to run each variant")
	flags.StringVar(&f.format, "format", string(bench.Table), fmt.Sprint("one of ", bench.Formats()))
	flags.StringVar(&f.output, "output", "", "write to this `FILE`, not to standard output")
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, args []string) error {
	if !slices.Contains(bench.Formats(), bench.Format(f.format)) {
		return usagef("--format is %q, want one of %v", f.format, bench.Formats())
	}
	for _, name := range f.dtypes {
		dtype, err := tensor.ParseDType(strings.ToLower(strings.TrimSpace(name)))
		if err != nil {
			return usagef("--dtypes: %w", err)
		}
		f.options.DTypes = append(f.options.DTypes, dtype)
	}
	precision, err := parsePrecision(f.precision)
	if err != nil {
		return err
	}
	f.options.Precision = precision
	f.options.Progress = progressBar(cmd.ErrOrStderr())
	report, err := f.measure(cmd, args)
	if err != nil {
		return err
	}
	return writeTo(cmd, f.output, func(w io.Writer) error { return report.Write(w, bench.Format(f.format)) })
}

func (f *benchFlags) measure(cmd *cobra.Command, args []string) (*bench.Report, error) {
	var err error
	f.options.Extensions, err = f.devices.extend(f.options.Extensions, f.options.Backends)
	if err != nil {
		return nil, err
	}
	kernels, err := f.options.Registrar()
	if err != nil {
		return nil, err
	}
	if _, unknown := bench.Operator(kernels, args[0], nil); unknown != nil {
		workload, err := cases.Locate(args[0], f.dims)
		if err != nil {
			return nil, fmt.Errorf("%w (tenon ops lists those with kernels), and it is no model: %w", unknown, err)
		}
		return f.measureModel(cmd, workload, args[1:])
	}
	if len(args) > 1 || f.steps || len(f.dims) > 0 {
		return nil, usagef("%s is an operator, but input files, --dim and --steps are for a model", args[0])
	}
	attributes := map[string]string{}
	for _, text := range f.attributes {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return nil, usagef("--attr is %q, want name=value", text)
		}
		attributes[name] = value
	}
	op, err := bench.Operator(kernels, args[0], attributes)
	if err != nil {
		return nil, err
	}
	var list []bench.Case
	for _, text := range f.shapes {
		inputs, err := parseShapes(text)
		if err != nil {
			return nil, err
		}
		c, err := bench.NewCase(op, inputs...)
		if err != nil {
			return nil, err
		}
		list = append(list, c)
	}
	if list == nil {
		list, err = bench.Typical(op)
		if err != nil {
			return nil, err
		}
	}
	return bench.Kernels(cmd.Context(), list, f.options)
}

func (f *benchFlags) measureModel(cmd *cobra.Command, workload cases.Workload, files []string) (*bench.Report, error) {
	if len(f.shapes)+len(f.attributes)+len(f.options.Candidates) > 0 || f.options.Backward {
		return nil, usagef("--shapes, --attr, --kernels and --backward are for an operator, but a model is given")
	}
	paths := []string{workload.Model}
	for len(files) > 0 && extension(files[0]) == "onnx" {
		paths, files = append(paths, files[0]), files[1:]
	}
	for _, path := range paths {
		if err := f.spare(cmd, path, files); err != nil {
			return nil, err
		}
	}
	model := bench.Model{Path: paths[0], Others: paths[1:], Steps: f.steps, Inputs: func(ports []tenon.Port) (tenon.Values, error) {
		return inputsOf(workload, ports, files)
	}}
	return model.Measure(cmd.Context(), f.options)
}

// spare refuses an --output that is the model, its external data or an input.
func (f *benchFlags) spare(cmd *cobra.Command, model string, files []string) error {
	if _, err := os.Stat(f.output); err != nil {
		return nil
	}
	// Only an open model knows its external data. If it does not open, measuring says why.
	opened, err := tenon.Open(model, tenon.With(f.options.Extensions...))
	if err == nil {
		defer opened.Close()
	}
	return sourcesOf(cmd, opened, append([]string{model}, files...)...).spare("output", f.output)
}

func parseShapes(text string) (inputs []bench.Input, err error) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.ToLower(strings.TrimSpace(item))
		fields := strings.FieldsFunc(item, func(r rune) bool { return strings.ContainsRune("x×[] ", r) })
		numbers := make([]int, len(fields))
		for i, field := range fields {
			numbers[i], err = strconv.Atoi(field)
			if err != nil {
				return nil, usagef("--shapes has %q, want dims such as 8x512, values such as [2 -1], or nothing for an absent input", item)
			}
		}
		switch {
		case item == "":
			inputs = append(inputs, bench.Input{})
		case item[0] == '[':
			inputs = append(inputs, bench.Input{Value: tensor.Vector(lists.Convert[int64](numbers)...)})
		default:
			inputs = append(inputs, bench.Input{Dims: numbers})
		}
	}
	return inputs, nil
}
