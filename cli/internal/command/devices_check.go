package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/backend/cuda"
	"github.com/tenon/tenon/backend/opencl"
	"github.com/tenon/tenon/cli/internal/devicecheck"
	"github.com/tenon/tenon/internal/lists"
)

// checkFlags are those of devices --check.
type checkFlags struct {
	extensions []tenon.Extension
	check      bool
	backends   []string
	operators  []string
	devices    deviceFlags
}

func (f *checkFlags) run(cmd *cobra.Command) error {
	w := cmd.OutOrStdout()
	fmt.Fprintf(w, "tenon %s\n\n", cmd.Root().Version)
	if err := listDevices(w, f.extensions); err != nil {
		return err
	}
	if len(f.backends) == 0 {
		f.backends = backendsWithDevices(f.extensions)
	}
	if len(f.backends) == 0 {
		return errors.New("there is no device to check")
	}
	var errs []error
	for _, name := range f.backends {
		errs = append(errs, f.checkBackend(cmd, name))
	}
	return errors.Join(errs...)
}

func (f *checkFlags) checkBackend(cmd *cobra.Command, name string) error {
	extensions, err := f.devices.extend(f.extensions, []string{name})
	if err != nil {
		return err
	}
	e, place := wholeBackend(name, extensions), "the host"
	for _, op := range f.operators {
		if !slices.ContainsFunc(e.Kernels, func(k backend.Kernel) bool { return k.Operator.Name() == op }) {
			return usagef("%s has no kernel for %q; tenon ops --backend %[1]s lists its operators", name, op)
		}
	}
	if e.Device != nil {
		place = e.Device.Info().Name
	}
	fmt.Fprintf(cmd.OutOrStdout(), "\nChecking %s on %s.\n", name, place)
	tally, err := devicecheck.Check(cmd.Context(), cmd.OutOrStdout(), e, f.operators)
	switch {
	case err != nil:
		return err
	case tally.Differ > 0:
		return fmt.Errorf("%w in %d of the checks of %s", errDiffers, tally.Differ, name)
	case tally.Kernels == 0:
		return fmt.Errorf("no kernel of %s ran a case", name)
	}
	return nil
}

func backendsWithDevices(extensions []tenon.Extension) (names []string) {
	if _, err := cuda.Find(""); err == nil {
		names = append(names, cuda.Name)
	}
	if _, err := opencl.Find(""); err == nil {
		names = append(names, opencl.Name)
	}
	for _, e := range extensions {
		if e.Device != nil {
			names = lists.AppendNew(names, e.Name())
		}
	}
	return names
}

// wholeBackend joins the extensions of one backend. The kernels of a later one are preferred, as they are in a model.
func wholeBackend(name string, extensions []tenon.Extension) tenon.Extension {
	whole := tenon.Extension{Backend: name}
	if name == cpu.Name {
		whole.Kernels, whole.Rules = cpu.Kernels(), cpu.Rules()
	}
	for _, e := range extensions {
		if e.Name() != name {
			continue
		}
		whole.Kernels = slices.Concat(e.Kernels, whole.Kernels)
		whole.Rules = slices.Concat(e.Rules, whole.Rules)
		if e.Device != nil {
			whole.Device = e.Device
		}
	}
	return whole
}
