// Tenon runs and inspects ONNX models. See tenon help.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() {
	if err := rootCommand().ExecuteContext(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "tenon:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tenon",
		Short:         "Run and inspect ONNX models",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(demoCommand(), runCommand(), profileCommand(), benchCommand(), opsCommand())
	return root
}

// needsModel is the argument check of the commands that start with a model.
func needsModel(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no model given; usage: %s", cmd.UseLine())
	}
	return nil
}
