package command

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// openFlags are the flags that become options of Open.
type openFlags struct {
	extensions []tenon.Extension
	backends   []string
	places     []string
	devices    deviceFlags
	threads    int
	precision  string
	weights    tensor.DType
}

func (f *openFlags) register(cmd *cobra.Command, extensions []tenon.Extension) {
	f.extensions = extensions
	cmd.Flags().StringSliceVar(&f.backends, "backend", nil, "the backends to use, in order of preference; cpu runs what they lack (default cpu)")
	cmd.Flags().StringArrayVar(&f.places, "place", nil, "force the model onto a backend, or a node as `BACKEND=NODE`, where NODE may end in *; repeat for more")
	f.devices.register(cmd)
	cmd.Flags().IntVar(&f.threads, "threads", 0, "the most threads that a run may use (default all)")
	registerPrecision(cmd, &f.precision)
	choice(cmd, "store-weights", "round float32 weights to this `DTYPE` at load (default: as the file has them)", func(dtype tensor.DType) { f.weights = dtype },
		byName(tensor.Float32, tensor.Float16, tensor.BFloat16))
	completeBackends(cmd, extensions)
}

var precisions = []string{"float32", "bfloat16"}

func registerPrecision(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "precision", precisions[0], "bfloat16 lets products round their operands, where the processor has a faster unit for that")
	complete(cmd, "precision", precisions...)
}

func parsePrecision(name string) (tensor.DType, error) {
	if !slices.Contains(precisions, name) {
		return tensor.Undefined, usagef("--precision is %q, want %s", name, strings.Join(precisions, " or "))
	}
	return tensor.ParseDType(name)
}

func (f *openFlags) options() ([]tenon.Option, error) {
	if f.threads < 0 {
		return nil, usagef("--threads is %d, want 1 or more", f.threads)
	}
	precision, err := parsePrecision(f.precision)
	if err != nil {
		return nil, err
	}
	options := []tenon.Option{tenon.Threads(f.threads), tenon.Precision(precision), tenon.StoreWeights(f.weights)}
	order := backendOrder(f.backends, f.extensions)
	for _, place := range f.places {
		backend, node, named := strings.Cut(place, "=")
		if backend == "" || named && node == "" {
			return nil, usagef("--place is %q, want BACKEND or BACKEND=NODE", place)
		}
		order = lists.AppendNew(order, backend)
		if named {
			options = append(options, tenon.Place(backend, node))
		} else {
			options = append(options, tenon.Place(backend))
		}
	}
	extensions, err := f.devices.extend(f.extensions, order)
	return append(options, tenon.With(extensions...), tenon.Backends(order...)), err
}

func (f *openFlags) open(path string, more ...tenon.Option) (*tenon.Model, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	return tenon.Open(path, append(options, more...)...)
}

// backendOrder follows the chosen backends with that of the extensions that name
// none, which add operators and so are always wanted, and with the CPU.
func backendOrder(chosen []string, extensions []tenon.Extension) []string {
	order := slices.Clone(chosen)
	for _, e := range extensions {
		if e.Backend == "" && len(e.Kernels) > 0 {
			order = lists.AppendNew(order, e.Name())
		}
	}
	return lists.AppendNew(order, cpu.Name)
}

func backendNames(extensions []tenon.Extension) []string {
	names := append([]string{cpu.Name}, slices.Sorted(maps.Keys(gpuBackends))...)
	for _, e := range extensions {
		names = lists.AppendNew(names, e.Name())
	}
	return names
}

func completeBackends(cmd *cobra.Command, extensions []tenon.Extension) {
	complete(cmd, "backend", backendNames(extensions)...)
}

// complete tells shells the values that a flag takes.
func complete(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
