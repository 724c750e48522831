package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/cuda"
	"github.com/tenon/tenon/backend/opencl"
)

func devicesCommand(extensions []tenon.Extension) *cobra.Command {
	f := checkFlags{extensions: extensions}
	cmd := &cobra.Command{
		Use:   "devices",
		Short: "List the OpenCL and CUDA devices, or check them against the CPU",
		Long: `List the devices that --backend and --device can choose. A star marks
each backend's default. A backend that has no device says why.

--check runs every kernel against the CPU, on small and awkward cases and on ones
large enough for the kernels that real models get. It takes about a minute, and
prints a report to attach to a bug. The exit code is 4 if anything differs.`,
		Example: `  tenon devices
  tenon devices --check --backend cuda
  tenon run model.onnx input.npy --backend opencl --device 1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.check {
				return f.run(cmd)
			}
			if f.backends != nil || f.operators != nil || f.devices.choice != "" || f.devices.budget > 0 {
				return usagef("--backend, --ops, --device and --device-memory need --check")
			}
			return listDevices(cmd.OutOrStdout(), extensions)
		},
	}
	cmd.Flags().BoolVar(&f.check, "check", false, "compare the kernels' results with the CPU's")
	cmd.Flags().StringSliceVar(&f.backends, "backend", nil, "the backends to check (default all that have a device)")
	cmd.Flags().StringSliceVar(&f.operators, "ops", nil, "check only these operators, as tenon ops names them")
	f.devices.register(cmd)
	completeBackends(cmd, extensions)
	return cmd
}

func listDevices(w io.Writer, extensions []tenon.Extension) error {
	rows := [][]string{{"backend", "device", "name", "kind", "memory", "units", "driver"}}
	add := func(backend string, index int, isDefault bool, name, kind string, memory int64, units int, driver string) {
		number := strconv.Itoa(index)
		if isDefault {
			number += " *"
		}
		rows = append(rows, []string{backend, number, name, kind, gibibytes(memory), strconv.Itoa(units), driver})
	}
	platforms, _ := opencl.Platforms() // Find has the same error
	first, openclErr := opencl.Find("")
	for _, p := range platforms {
		for _, d := range p.Devices {
			add(opencl.Name, d.Index, d == first, d.Name, string(d.Kind), d.Memory, d.Units, p.Name+" "+d.Driver)
		}
		if p.Err != nil && first != nil {
			openclErr = errors.Join(openclErr, fmt.Errorf("the OpenCL platform %q fails: %w", p.Name, p.Err))
		}
	}
	gpus, cudaErr := cuda.Devices()
	for _, d := range gpus {
		add(cuda.Name, d.Index, d.Index == 0, d.Name, "gpu", d.Memory, d.Units, fmt.Sprintf("compute capability %d.%d", d.Major, d.Minor))
	}
	for _, e := range extensions {
		if e.Device != nil {
			rows = append(rows, []string{e.Name(), "*", e.Device.Info().Name, "-", gibibytes(e.Device.Info().Memory), "-", "-"})
		}
	}
	if len(rows) == 1 {
		rows = [][]string{{"There is no device; the CPU backend needs none."}}
	}
	err := printColumns(w, rows)
	if missing := errors.Join(openclErr, cudaErr); missing != nil && err == nil {
		_, err = fmt.Fprintf(w, "\n%v\n", missing)
	}
	return err
}

func gibibytes(bytes int64) string { return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30)) }

// gpuBackend is a backend that every build knows, and that is opened only when it is named.
type gpuBackend interface {
	Extension() tenon.Extension
	Close() error
}

var gpuBackends = map[string]func(choice string) (gpuBackend, error){
	opencl.Name: func(choice string) (gpuBackend, error) {
		device, err := opencl.Find(choice)
		if err != nil {
			return nil, err
		}
		return opencl.Open(opencl.Options{Device: device})
	},
	cuda.Name: func(choice string) (gpuBackend, error) {
		device, err := cuda.Find(choice)
		if err != nil {
			return nil, err
		}
		return cuda.Open(cuda.Options{Device: device})
	},
}

// deviceFlags open the devices of the backends that a command line names.
type deviceFlags struct {
	choice string
	budget byteSize
	opened []gpuBackend
}

// register wraps the command's RunE, which must be set, so that it closes the devices.
func (f *deviceFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.choice, "device", "", "the OpenCL or CUDA device, by its number, kind or part of its name in tenon devices")
	cmd.Flags().Var(&f.budget, "device-memory", "the most memory to use on a device, as 512MiB; what does not fit runs on the CPU (default 7/8 of it, or less if the host shares it)")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		for _, b := range f.opened {
			err = cmp.Or(err, b.Close())
		}
		return err
	}
}

// extend returns the extensions, after those of the named backends that they lack: of two kernels, the later is preferred.
func (f *deviceFlags) extend(extensions []tenon.Extension, backends []string) ([]tenon.Extension, error) {
	budgeted := false
	for _, name := range backends {
		if known := backendNames(extensions); !slices.Contains(known, name) {
			return nil, usagef("no backend is named %q; there are: %s", name, strings.Join(known, ", "))
		}
		hasDevice := func(e tenon.Extension) bool { return e.Name() == name && e.Device != nil }
		if open := gpuBackends[name]; open != nil && !slices.ContainsFunc(extensions, hasDevice) {
			i := slices.IndexFunc(f.opened, func(b gpuBackend) bool { return b.Extension().Name() == name })
			if i < 0 {
				b, err := open(f.choice)
				if err != nil {
					return nil, err
				}
				i, f.opened = len(f.opened), append(f.opened, b)
			}
			extensions = slices.Concat([]tenon.Extension{f.opened[i].Extension()}, extensions)
		}
		if i := slices.IndexFunc(extensions, hasDevice); i >= 0 && f.budget > 0 {
			extensions[i].Device.SetBudget(int64(f.budget))
			budgeted = true
		}
	}
	if f.choice != "" && len(f.opened) == 0 || f.budget > 0 && !budgeted {
		return nil, usagef("--device and --device-memory need a backend with a device, as in --backend opencl")
	}
	return extensions, nil
}
