// Package command holds the subcommands of tenon: flags in, library call, text out.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tenon/tenon"
)

// The exit codes besides 0.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnsupported = 3
	exitDiffers     = 4
)

// version is set by the linker in a release.
var version string

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Execute runs a command line, without the program's name, and returns the exit code.
func Execute(ctx context.Context, args []string, streams Streams, extensions []tenon.Extension) int {
	root := rootCommand(extensions)
	root.SetArgs(append([]string{}, args...)) // for nil, cobra reads os.Args
	root.SetIn(streams.In)
	out := &watchedWriter{Writer: streams.Out}
	root.SetOut(out)
	root.SetErr(streams.Err)
	refuseUnknownTopics(root)
	// Cobra checks the subcommand, flags and arguments before this hook.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, out.err)
	if err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(streams.Err, "tenon:", err)
	if _, usage := errors.AsType[usageError](err); usage || !started {
		fmt.Fprintf(streams.Err, "See %s --help.\n", cmd.CommandPath())
		return exitUsage
	}
	if _, unsupported := errors.AsType[*tenon.UnsupportedError](err); unsupported {
		return exitUnsupported
	}
	if errors.Is(err, errDiffers) {
		return exitDiffers
	}
	return exitFailed
}

// refuseUnknownTopics makes errors of "help walk" and "completion tcsh", for which cobra prints help and succeeds.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  tenon help run"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Example = "  source <(tenon completion bash)"
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// watchedWriter keeps the first error, so that output that was lost fails the command.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if err != nil && w.err == nil {
		w.err = err
	}
	return n, err
}

func rootCommand(extensions []tenon.Extension) *cobra.Command {
	root := &cobra.Command{
		Use:   "tenon",
		Short: "Run and inspect ONNX models",
		Long: `Run and inspect ONNX models.

Exit codes: 0 success, 1 failure, 2 a mistake in the command line, 3 the model
needs operators that this build lacks, 4 verify or devices --check found a
difference.`,
		Example: `  tenon demo
  tenon inspect model.onnx
  tenon run model.onnx input.npy`,
		Version:       fmt.Sprintf("%s %s/%s %s", moduleVersion(), runtime.GOOS, runtime.GOARCH, runtime.Version()),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		benchCommand(extensions),
		classifyCommand(extensions),
		demoCommand(),
		devicesCommand(extensions),
		embedCommand(extensions),
		generateCommand(extensions),
		inspectCommand(extensions),
		opsCommand(extensions),
		profileCommand(extensions),
		rerankCommand(extensions),
		quantizeCommand(extensions),
		runCommand(extensions),
		serveCommand(extensions),
		tagCommand(extensions),
		tokenizeCommand(),
		verifyCommand(extensions),
	)
	for _, cmd := range root.Commands() {
		cmd.Flags().VisitAll(hideEmptyDefault)
	}
	return root
}

// hideEmptyDefault keeps "(default [])" out of the help, which pflag does itself for other lists.
func hideEmptyDefault(f *pflag.Flag) {
	if kind := f.Value.Type(); f.DefValue == "[]" && (kind == "stringToInt" || kind == "float64Slice") {
		f.DefValue = ""
	}
}

// moduleVersion is Tenon's version, also in a command that another module builds.
func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/tenon/tenon" {
				return module.Version
			}
		}
	}
	return version
}

// errDiffers says that results are not the stored ones.
var errDiffers = errors.New("the results differ")

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// needs checks that there is an argument for each name.
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("no %s given; usage: %s", names[len(args)], cmd.UseLine())
		}
		return nil
	}
}
