package command

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/cli/internal/profile"
	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/internal/pool/clock"
)

type profileFlags struct {
	openFlags
	dims       map[string]int
	length     time.Duration
	byOperator bool
	top        int
	trace      string
}

func profileCommand(extensions []tenon.Extension) *cobra.Command {
	var flags profileFlags
	cmd := &cobra.Command{
		Use:   "profile MODEL [INPUT...]",
		Short: "Time each step of a model against the machine's limits",
		Long: `Time each step of a model against the machine's limits.

MODEL is a model's file, a case's folder or the name of a case in the cache.
INPUTs are as for run. With none, the inputs are the case's first data set, or
else generated: floats between 0 and 1, and ones for other dtypes.

Each step gets its least time over the runs. GFLOP/s counts the operations that
the operator's formula needs, so Winograd or integer kernels can pass the float32
peak. GB/s counts inputs, weights and outputs once, so a step whose data is in a
cache can pass the speed of main memory.`,
		Example: `  tenon profile resnet50.onnx --top 10
  tenon profile minilm.onnx --dim batch=1,seq=128 --by-op --trace trace.json`,
		Args: needs("model"),
		RunE: flags.run,
	}
	flags.register(cmd, extensions)
	cmd.Flags().StringToIntVar(&flags.dims, "dim", nil, "sizes for generated inputs, each a `NAME=N`, as batch=8,seq=128 (default 1)")
	cmd.Flags().DurationVar(&flags.length, "time", time.Second, "how long to keep running the model")
	cmd.Flags().BoolVar(&flags.byOperator, "by-op", false, "sum the steps of each operator and kernel")
	cmd.Flags().IntVar(&flags.top, "top", 0, "show only the `N` slowest rows")
	cmd.Flags().StringVar(&flags.trace, "trace", "", "write the last run to this `FILE`, for Perfetto")
	return cmd
}

// recorder keeps the events of the latest run.
type recorder struct {
	start  time.Time
	events []tenon.Event
}

func (f *profileFlags) run(cmd *cobra.Command, args []string) error {
	if f.top < 0 || f.length < 0 {
		return usagef("--top is %d and --time is %v, want neither negative", f.top, f.length)
	}
	if len(args) > 1 && len(f.dims) > 0 {
		return usagef("--dim is for generated inputs, but files are given")
	}
	workload, err := cases.Locate(args[0], f.dims)
	if err != nil {
		return err
	}
	var r recorder
	model, err := f.open(workload.Model, tenon.Observe(func(e tenon.Event) { r.events = append(r.events, e) }))
	if err != nil {
		return err
	}
	defer model.Close()
	if err := sourcesOf(cmd, model, args...).spare("trace", f.trace); err != nil {
		return err
	}
	in, err := inputsOf(workload, model.Inputs(), args[1:])
	if err != nil {
		return err
	}
	steps, runs, err := r.repeat(cmd.Context(), model, in, f.length)
	if err != nil {
		return err
	}
	w := cmd.OutOrStdout()
	for _, port := range model.Inputs() {
		fmt.Fprintf(w, "input %s: %v\n", port.Name, in[port.Name])
	}
	threads := pool.Threads(f.threads)
	limits := cpu.MeasureLimits(threads)
	fmt.Fprintf(w, "least times of %d runs; threads: %d; %s peak %.0f GFLOP/s; memory %.1f GB/s\n\n",
		runs, threads, limits.Level, limits.FLOPS/1e9, limits.Bytes/1e9)
	if len(f.devices.opened) > 0 {
		fmt.Fprint(w, "The peak and the memory are the CPU's. Each step on a device is waited for, which a plain run does not do.\n\n")
	}
	if err := f.print(w, steps, limits); err != nil || f.trace == "" {
		return err
	}
	trace, err := profile.Trace(r.start, r.events)
	if err != nil {
		return err
	}
	return atomicfile.OutputBytes(f.trace, trace)
}

func (r *recorder) repeat(ctx context.Context, model *tenon.Model, in tenon.Values, length time.Duration) (steps []profile.Row, runs int, err error) {
	const leastRuns = 3
	out, err := model.Run(ctx, in)
	for begin := clock.Now(); err == nil && (runs < leastRuns || clock.Since(begin) < length); runs++ {
		r.start, r.events = clock.Now(), r.events[:0]
		err = model.RunInto(ctx, in, out)
		steps = profile.Least(steps, profile.Steps(r.events))
	}
	return steps, runs, err
}

func (f *profileFlags) print(w io.Writer, rows []profile.Row, limits cpu.Limits) error {
	total, head := profile.Total(rows), "\tstep\tdims\tnode"
	if f.byOperator {
		rows, head = profile.ByOperator(rows), ""
	}
	if f.byOperator || f.top > 0 {
		rows = profile.Slowest(rows)
	}
	if f.top > 0 {
		rows = rows[:min(f.top, len(rows))]
	}
	costs := func(r profile.Row) string {
		seconds := max(r.Duration, 1).Seconds()
		flops, bytes := r.Operations/seconds, float64(r.Bytes)/seconds
		return fmt.Sprintf("%5d\t%8s\t%5.1f%%\t%7.1f\t%6.0f%%\t%6.1f\t%8.0f%%", r.Calls, duration(r.Duration),
			100*float64(r.Duration)/float64(max(total.Duration, 1)), flops/1e9, 100*flops/limits.FLOPS, bytes/1e9, 100*bytes/limits.Bytes)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "operator\tkernel\tcalls\t    time\t share\tGFLOP/s\tof peak\t  GB/s\tof memory"+head)
	for _, r := range rows {
		if f.byOperator {
			fmt.Fprintf(table, "%s\t%s\t%s\n", r.Operator, r.Kernel, costs(r))
			continue
		}
		fmt.Fprintf(table, "%s%s\t%s\t%s\t%4d\t%s > %s\t%s\n", strings.Repeat(". ", r.Depth), r.Operator, r.Kernel, costs(r),
			r.Step, profile.Types(r.In[:min(len(r.In), 2)]), profile.Types(r.Out[:min(len(r.Out), 1)]), r.Node)
	}
	fmt.Fprintf(table, "total\t\t%s\n", costs(total))
	return table.Flush()
}
