package command

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/quantize"
	"github.com/tenon/tenon/tensor"
)

type quantizeFlags struct {
	options    quantize.Options
	inputs     inputFlags
	extensions []tenon.Extension
	dims       map[string]int
	threads    int
	output     string
}

func quantizeCommand(extensions []tenon.Extension) *cobra.Command {
	f := quantizeFlags{extensions: extensions}
	cmd := &cobra.Command{
		Use:   "quantize MODEL --to DTYPE --output FILE [--calibrate] [INPUT...]",
		Short: "Write a smaller and faster model, with weights in float16, bfloat16, int8 or int4",
		Long: `Write a smaller and faster model, with weights in float16, bfloat16, int8 or int4.

The file is standard ONNX, with the same inputs and outputs. Its size, time and
error are reported beside the original's.

INPUTs are typical samples, in any form that run takes. Files follow each other
until every input of the model has one, and then the next sample begins. A folder
stands for its files, or for its input_0, input_1, ... as verify reads them.
With no INPUT, MODEL is as for profile, and so are its inputs.

The error is measured on the samples. With --calibrate they also fix the ranges
of int8 layers' inputs, which suits convolutions; without it each run finds them,
which suits transformers.`,
		Example: `  tenon quantize minilm.onnx --to int8 --output minilm_int8.onnx
  tenon quantize resnet50.onnx --to int8 --output small.onnx --calibrate photos/ --shorter 256 --mean .485,.456,.406 --std .229,.224,.225
  tenon quantize decoder.onnx --to int4 --output small.onnx --max-error 0.05 step1.npz step2.npz`,
		Args: needs("model"),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	choice(cmd, "to", "the weights' `DTYPE`: float16, bfloat16, int8 or int4", func(dtype tensor.DType) { f.options.To = dtype }, byName(quantize.DTypes()...))
	flags.StringVarP(&f.output, "output", "o", "", "write the model to this `FILE`")
	flags.BoolVar(&f.options.Calibrate, "calibrate", false, "fix the ranges of int8 layers' inputs from the INPUTs (static quantisation)")
	flags.Float64Var(&f.options.MaxError, "max-error", 0, "keep the most sensitive layers wider until each output's relative error on the INPUTs is at most `E`")
	flags.BoolVar(&f.options.FullRange, "full-range", false, "use all 8 bits of int8 weights, not 7; for processors with VNNI, AMX or Arm's dot products")
	flags.IntVar(&f.options.BlockSize, "block-size", 32, "how many int4 weights share a scale: 16, 32, 64, 128 or 256")
	flags.StringToIntVar(&f.dims, "dim", nil, "sizes for generated inputs, each a `NAME=N`, as batch=8,seq=128 (default 1)")
	flags.IntVar(&f.threads, "threads", 0, "the most threads that a run may use (default all)")
	f.inputs.image.register(cmd)
	f.inputs.text.register(cmd)
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("to"), cmd.MarkFlagRequired("output")))
	return cmd
}

// check refuses, before any long work, flags that do not fit together and an output that has no place.
func (f *quantizeFlags) check(cmd *cobra.Command, files []string, hasSamples bool) error {
	o, given := f.options, cmd.Flags().Changed
	switch {
	case given("max-error") && !(o.MaxError > 0):
		return usagef("--max-error is %v, want more than 0, such as 0.02", o.MaxError)
	case o.Calibrate && o.To != tensor.Int8:
		return usagef("--calibrate is for --to int8, not %v", o.To)
	case !hasSamples && (o.Calibrate || o.MaxError > 0):
		return usagef("--calibrate and --max-error need typical inputs, but no INPUT is given")
	case given("block-size") && o.To != tensor.Int4:
		return usagef("--block-size is for --to int4, not %v", o.To)
	case !slices.Contains([]int{16, 32, 64, 128, 256}, o.BlockSize):
		return usagef("--block-size is %d, want 16, 32, 64, 128 or 256", o.BlockSize)
	case o.FullRange && o.To.IsFloat():
		return usagef("--full-range is for integers, not %v", o.To)
	case len(files) > 0 && len(f.dims) > 0:
		return usagef("--dim is for generated inputs, but files are given")
	case f.threads < 0:
		return usagef("--threads is %d, want 1 or more", f.threads)
	}
	if info, err := os.Stat(f.output); f.output == "" || f.output == "-" || err == nil && !info.Mode().IsRegular() {
		return usagef("--output is %q, want the name of a file", f.output)
	}
	if _, err := os.Stat(filepath.Dir(f.output) + string(filepath.Separator)); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	if !slices.ContainsFunc(files, isTable) {
		return refuseIdle(cmd, "a table", "columns", "keep", "separator", "decimal", "header", "empty-rows")
	}
	return nil
}

func (f *quantizeFlags) run(cmd *cobra.Command, args []string) error {
	workload, err := cases.Locate(args[0], f.dims)
	if err != nil {
		return err
	}
	files, err := sampleFiles(args[1:])
	if err != nil {
		return err
	}
	generated := len(files) == 0 && workload.Case == ""
	if err := f.check(cmd, files, !generated); err != nil {
		return err
	}
	f.options.Open = []tenon.Option{
		tenon.With(f.extensions...), tenon.Backends(backendOrder(nil, f.extensions)...), tenon.Threads(f.threads), tenon.OpenContext(cmd.Context()),
	}
	original, err := tenon.Open(workload.Model, f.options.Open...)
	if err != nil {
		return err
	}
	defer original.Close()
	if len(files) == 0 && !generated {
		files, err = sampleFiles([]string{string(workload.Case)})
		if err != nil {
			return err
		}
	}
	if err := sourcesOf(cmd, original, append(withContents(files), workload.Model)...).spare("output", f.output); err != nil {
		return err
	}
	f.inputs.stdin, f.inputs.notes = interruptible{cmd.Context(), cmd.InOrStdin()}, cmd.ErrOrStderr()
	f.inputs.model, f.inputs.opening = workload.Model, f.options.Open
	samples, err := f.inputs.readSamples(original, files)
	if err != nil {
		return err
	}
	if err := f.inputs.image.refuseIdle(cmd); err != nil {
		return err
	}
	if generated {
		samples = generatedSamples(cmd, workload, original)
	}
	if f.options.Calibrate || f.options.MaxError > 0 {
		f.options.Samples, f.options.Progress = samples, progressBar(cmd.ErrOrStderr())
	}
	data, layers, err := quantize.File(cmd.Context(), workload.Model, f.options)
	if err != nil {
		return err
	}

	// The report is made of the bytes themselves, and before they are written, so that no file appears that does not run.
	quantized, err := tenon.OpenBytes(data, f.options.Open...)
	if err != nil {
		return fmt.Errorf("opening the quantised model: %w", err)
	}
	defer quantized.Close()
	report := quantizeReport{layers: layers, sizes: [2]int64{sizeOf(original), int64(len(data))}, generated: generated}
	if err := report.measure(cmd.Context(), [2]*tenon.Model{original, quantized}, samples); err != nil {
		return err
	}
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	if err := onnx.Save(f.output, data, onnx.SaveOptions{}); err != nil {
		return err
	}
	return report.print(cmd.OutOrStdout(), [2]string{args[0], f.output})
}

// generatedSamples returns one sample, or none if the model does not run on generated inputs.
func generatedSamples(cmd *cobra.Command, workload cases.Workload, model *tenon.Model) []tenon.Values {
	sample, err := workload.Inputs(0, model.Inputs())
	if err == nil {
		_, err = model.Run(cmd.Context(), sample)
	}
	if err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "tenon: time and error need INPUTs or --dim, since generated inputs do not serve: %v\n", err)
		return nil
	}
	return []tenon.Values{sample}
}
