package command

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/valuefile"
)

type runFlags struct {
	openFlags
	output, format string
	explain        bool
}

func runCommand(extensions []tenon.Extension) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL [INPUT...]",
		Short: "Run a model once and summarise its outputs",
		Long: `Run a model once and summarise its outputs.

Each INPUT is a file, in the order of the model's inputs, or name=file. A file is
NumPy's .npy, or ONNX's .pb: a TensorProto, SequenceProto, MapProto or
OptionalProto, as the input's type requires.`,
		Example: `  tenon run resnet50.onnx image.npy
  tenon run minilm.onnx input_ids=ids.npy attention_mask=mask.npy --output out --format npy
  tenon run minilm.onnx --explain`,
		Args: needsModel,
		RunE: flags.run,
	}
	flags.register(cmd, extensions)
	cmd.Flags().StringVar(&flags.output, "output", "", "write output_0, output_1, ... into the folder `DIR`")
	cmd.Flags().StringVar(&flags.format, "format", "pb", "the format of the written files: pb or npy")
	cmd.Flags().BoolVar(&flags.explain, "explain", false, "print the plan; with no INPUT, do not run it")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) error {
	if f.format != "pb" && f.format != "npy" {
		return usagef("--format is %q, want pb or npy", f.format)
	}
	start := time.Now()
	model, err := f.open(args[0])
	if err != nil {
		return err
	}
	defer model.Close()
	opening, w := time.Since(start), cmd.OutOrStdout()
	if f.explain {
		fmt.Fprintln(w, model.Explain())
		if len(args) == 1 && len(model.Inputs()) > 0 {
			return nil
		}
	}
	in, err := readInputs(model.Inputs(), args[1:])
	if err != nil {
		return err
	}
	start = time.Now()
	out, err := model.Run(cmd.Context(), in)
	if err != nil {
		return err
	}
	running := time.Since(start)
	for _, port := range model.Outputs() {
		summarize(w, port.Name, out[port.Name])
	}
	fmt.Fprintf(w, "opened in %s, first run in %s\n", duration(opening), duration(running))
	return f.write(model.Outputs(), out)
}

func (f *runFlags) write(ports []tenon.Port, out tenon.Values) error {
	if f.output == "" {
		return nil
	}
	if err := os.MkdirAll(f.output, 0o777); err != nil {
		return err
	}
	for k, port := range ports {
		path := filepath.Join(f.output, fmt.Sprintf("output_%d.%s", k, f.format))
		if err := valuefile.Write(path, port.Name, out[port.Name]); err != nil {
			return err
		}
	}
	return nil
}
