// Peer times models in Tenon, ONNX Runtime and OpenVINO, on Linux, and prints a Markdown table.
//
//	go -C bench/peer run . [flags] MODEL...
//
// A MODEL is a model's file, a case's folder, or the name of a case in the cache.
// Each runtime has a process of its own. They take turns, the idle one stopped so
// that its spinning threads take nothing from the other.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/bench/peer/internal/openvino"
	"github.com/tenon/tenon/bench/peer/internal/ort"
	"github.com/tenon/tenon/bench/peer/internal/rival"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/tensor"
)

// settings are the flags that say how to measure.
type settings struct {
	Library, OpenVINO        string // the rivals' shared libraries
	Precision                tensor.DType
	Threads, Callers, Rounds int
	Turn                     time.Duration
	All                      bool
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == workerArg {
		if err := work(os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	if command().Execute() != nil {
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var s settings
	var dims map[string]int
	var chart, precision string
	var against []string
	cmd := &cobra.Command{
		Use:          "peer MODEL...",
		Short:        "Time models in Tenon, ONNX Runtime and OpenVINO",
		Long:         "Time models in Tenon, ONNX Runtime and OpenVINO. A MODEL is a model's file, a case's folder, or the name of a case in the cache.",
		Args:         cobra.MinimumNArgs(1),
		SilenceUsage: true,
		RunE: func(_ *cobra.Command, args []string) error {
			s.Precision = map[string]tensor.DType{"float32": tensor.Float32, "bfloat16": tensor.BFloat16}[precision]
			if s.Precision == tensor.Undefined {
				return fmt.Errorf("--precision is %q, want float32 or bfloat16", precision)
			}
			rivals, err := s.chooseRivals(against)
			if err != nil {
				return err
			}
			return s.compare(args, rivals, dims, chart)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.Library, "library", ort.DefaultLibrary(), "ONNX Runtime's shared library")
	flags.StringVar(&s.OpenVINO, "openvino", openvino.DefaultLibrary(), "OpenVINO's shared library for C")
	flags.StringSliceVar(&against, "against", nil, "the rivals: ort, openvino or both (default ort, and openvino if its library is there)")
	flags.StringVar(&precision, "precision", "float32", "what every runtime may round a product's operands to: float32 or bfloat16")
	flags.IntVar(&s.Threads, "threads", runtime.GOMAXPROCS(0), "the threads that each runtime has")
	flags.IntVar(&s.Callers, "callers", 1, "the goroutines that call the model at once")
	flags.IntVar(&s.Rounds, "rounds", 9, "the turns that each runtime gets")
	flags.DurationVar(&s.Turn, "turn", 250*time.Millisecond, "the least length of a turn")
	flags.BoolVar(&s.All, "all", false, "cycle through all of a case's data sets, not only the first")
	flags.StringToIntVar(&dims, "dim", nil, "sizes for generated inputs, as batch=8,seq=128 (default 1)")
	flags.StringVar(&chart, "chart", "", "write a bar chart of the run time ratios to this SVG `file`")
	return cmd
}

func (s settings) compare(args, rivals []string, dims map[string]int, chart string) error {
	if min(s.Threads, s.Callers, s.Rounds) < 1 {
		return fmt.Errorf("got %d threads, %d callers and %d rounds, want at least 1 of each", s.Threads, s.Callers, s.Rounds)
	}
	versions, err := s.versions(rivals)
	if err != nil {
		return err
	}
	caption := fmt.Sprintf("%s; %s; %v; threads: %d, callers: %d", versions, rival.Processor(), s.Precision, s.Threads, s.Callers)
	fmt.Printf("%s. Ratios are Tenon's figure over %s's.\n\n%s", caption, opponent(rivals), tableHead(rivals))
	var results []result
	var failures []error
	for _, arg := range args {
		r, err := s.measure(arg, rivals, dims)
		if err != nil {
			fmt.Printf("| %s | did not run |\n", arg)
			failures = append(failures, fmt.Errorf("%s: %w", arg, err))
			continue
		}
		fmt.Print(r.row())
		results = append(results, r)
	}
	if len(results) > 1 {
		fmt.Print(meanRow(results))
	}
	if chart != "" {
		failures = append(failures, os.WriteFile(chart, drawChart(opponent(rivals), caption, results), 0o666))
	}
	return errors.Join(failures...)
}

func (s settings) measure(arg string, rivals []string, dims map[string]int) (result, error) {
	workload, err := cases.Locate(arg, dims)
	if err != nil {
		return result{}, err
	}
	dir, err := os.MkdirTemp("", "peer")
	if err != nil {
		return result{}, err
	}
	defer os.RemoveAll(dir)
	j, err := newJob(s, workload, dir)
	if err != nil {
		return result{}, err
	}
	r, err := j.race(rivals)
	r.name = workload.Name
	return r, err
}
