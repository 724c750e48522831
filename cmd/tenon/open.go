package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
)

// openFlags are the flags that become options of Open.
type openFlags struct {
	backends []string
	threads  int
}

func (f *openFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.backends, "backend", nil, "the backends to use, in order of preference (default cpu)")
	cmd.Flags().IntVar(&f.threads, "threads", 0, "the most threads that a run may use (default all)")
}

func (f *openFlags) open(path string, options ...tenon.Option) (*tenon.Model, error) {
	if f.threads < 0 {
		return nil, fmt.Errorf("--threads is %d, want 1 or more", f.threads)
	}
	if f.threads > 0 {
		options = append(options, tenon.Threads(f.threads))
	}
	if len(f.backends) > 0 {
		options = append(options, tenon.Backends(f.backends...))
	}
	return tenon.Open(path, options...)
}
