// Package cli is the tenon command, for building it with operators or a backend of your own.
//
//	func main() { cli.Main(abacus.Extension()) }
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/command"
)

// Main runs the command with the process's arguments, and exits.
//
// Every subcommand knows the extensions. One that names a backend runs nodes when
// --backend asks for it, and the CPU runs what it lacks. One that names none is always used.
func Main(extensions ...tenon.Extension) {
	// The first signal lets a command clean up, and the second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	os.Exit(command.Execute(ctx, os.Args[1:], command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, extensions))
}
