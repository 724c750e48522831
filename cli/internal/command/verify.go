package command

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/outline"
	"github.com/tenon/tenon/cli/internal/stored"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

type verifyFlags struct {
	openFlags
	relative, absolute, l2 float64
	tolerance              valuediff.Tolerance
}

func verifyCommand(extensions []tenon.Extension) *cobra.Command {
	var f verifyFlags
	cmd := &cobra.Command{
		Use:   "verify MODEL DIR",
		Short: "Compare a model's results with stored ones, and find the first node that differs",
		Long: `Compare a model's results with stored ones, and find the first node that differs.

DIR holds input_0, input_1, ... and output_0, output_1, ... as .pb or .npy files,
or folders test_data_set_N that do. Inner values go beside them, under their names
in the graph: in a .npz archive, or in .pb files of named tensors.

By default a float32 may be off by 0.001 of itself plus 0.0001 of the tensor's
largest element, and a half-precision float by more. Values far above the rest,
such as a mask of -1e9, are judged apart. The exit code is 4 if anything differs.`,
		Example: `  tenon verify model.onnx test_data_set_0
  tenon verify model_int8.onnx . --l2 0.05`,
		Args: cobra.MatchAll(needs("model", "folder of inputs and outputs"), cobra.MaximumNArgs(2)),
		RunE: f.run,
	}
	f.register(cmd, extensions)
	cmd.Flags().Float64Var(&f.relative, "rtol", 0, "allow an error of `R` times the element, plus --atol")
	cmd.Flags().Float64Var(&f.absolute, "atol", 0, "allow an error of `A`, plus --rtol")
	cmd.Flags().Float64Var(&f.l2, "l2", 0, "allow an error whose length is `L` times the tensor's, which suits quantised models")
	cmd.MarkFlagsMutuallyExclusive("l2", "rtol")
	cmd.MarkFlagsMutuallyExclusive("l2", "atol")
	return cmd
}

func (f *verifyFlags) run(cmd *cobra.Command, args []string) error {
	switch flags := cmd.Flags(); {
	case !(min(f.relative, f.absolute, f.l2) >= 0):
		return usagef("a tolerance is %v, want 0 or more", min(f.relative, f.absolute, f.l2))
	case flags.Changed("l2"):
		f.tolerance = valuediff.RelativeL2(f.l2)
	case flags.Changed("rtol") || flags.Changed("atol"):
		f.tolerance = valuediff.Within(f.relative, f.absolute)
	default:
		f.tolerance = valuediff.Elementwise
	}
	model, err := f.open(args[0])
	if err != nil {
		return err
	}
	defer model.Close()
	if _, err := os.ReadDir(args[1]); err != nil {
		return err
	}
	w, folders, failed := cmd.OutOrStdout(), stored.Folders(args[1]), 0
	for _, folder := range folders {
		set, err := stored.Read(folder, model.Inputs(), model.Outputs())
		if err != nil {
			return err
		}
		got, err := model.Run(cmd.Context(), set.Inputs)
		if err != nil {
			return inFile(folder, err)
		}
		fmt.Fprintln(w, folder)
		agree := true
		for _, port := range model.Outputs() {
			verdict, ok := f.judge(got[port.Name], set.Outputs[port.Name])
			fmt.Fprintf(w, "  output %q %s\n", port.Name, verdict)
			agree = agree && ok
		}
		if len(set.Inner) > 0 {
			innerAgree, err := f.checkInner(cmd.Context(), w, args[0], set, agree)
			if err != nil {
				return inFile(folder, err)
			}
			agree = agree && innerAgree
		}
		if !agree {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%w in %d of %d data sets", errDiffers, failed, len(folders))
	}
	return nil
}

func (f *verifyFlags) judge(got, want tensor.Value) (verdict string, ok bool) {
	if err := valuediff.Compare(got, want, f.tolerance); err != nil {
		return "differs: " + err.Error(), false
	}
	t, isTensor := got.(*tensor.Tensor)
	if !isTensor || !t.DType().IsFloat() {
		return "agrees", true
	}
	largest, wanted := 0.0, want.(*tensor.Tensor).Floats()
	for i, x := range t.Floats() {
		if miss := math.Abs(x - wanted[i]); miss > largest {
			largest = miss
		}
	}
	return fmt.Sprintf("agrees; the largest error is %.2g", largest), true
}

// checkInner opens the model again to give every stored value, and compares them in the order in which they are computed.
func (f *verifyFlags) checkInner(ctx context.Context, w io.Writer, path string, set stored.Set, outputsAgree bool) (bool, error) {
	graph, _, err := outline.Read(path)
	if err != nil {
		return false, err
	}
	want := maps.Clone(set.Inner)
	maps.Copy(want, set.Outputs)
	model, err := f.open(path, tenon.Outputs(slices.Sorted(maps.Keys(want))...))
	if err != nil {
		return false, err
	}
	defer model.Close()
	got, err := model.Run(ctx, set.Inputs)
	if err != nil {
		return false, err
	}
	compared := 0
	for _, node := range outline.Sorted(graph) {
		for _, name := range node.Outputs {
			if want[name] == nil {
				continue
			}
			if verdict, ok := f.judge(got[name], want[name]); !ok {
				fmt.Fprintf(w, "  the first node that differs is %q (%s): its value %q %s\n", node.Name, outline.Printable(outline.Operator(node)), name, verdict)
				return false, nil
			}
			compared++
		}
	}
	fmt.Fprintf(w, "  all %d stored values of nodes agree\n", compared)
	if !outputsAgree {
		fmt.Fprintln(w, "  so the difference comes from fusing nodes, which asking for their values prevents")
	}
	return true, nil
}
