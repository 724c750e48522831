package tenonbeam_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/memfs"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tenonbeam"
	"github.com/tenon/tenon/tensor"
)

var downloads, steps atomic.Int64

// counted is a file system that counts reads of memfs. As with S3, its errors do not tell whether a file exists.
type counted struct{ filesystem.Interface }

func (c counted) OpenRead(ctx context.Context, name string) (io.ReadCloser, error) {
	downloads.Add(1)
	file, err := c.Interface.OpenRead(ctx, strings.Replace(name, "counted", "memfs", 1))
	if err != nil || strings.HasSuffix(name, "flaky/modules.json") {
		return nil, errors.New("the store gives no answer")
	}
	return file, nil
}

func (c counted) List(ctx context.Context, glob string) ([]string, error) {
	return c.Interface.List(ctx, strings.Replace(glob, "counted", "memfs", 1))
}

func init() {
	filesystem.Register("counted", func(ctx context.Context) filesystem.Interface { return counted{memfs.New(ctx)} })
	tenonbeam.RegisterOptions("counting", tenon.Observe(func(tenon.Event) { steps.Add(1) }))
	for _, f := range []any{toRow, showScore, showFailure} {
		beam.RegisterFunction(f)
	}
}

// table gives 10*x for x from 0 to 3, from external data, and fails for others.
func table() tenonbeam.Config {
	b := onnxtest.New(21)
	b.Output("y", b.Op("Gather", nil, b.External("data/table.bin", 0, tensor.Int64, 4), b.Input("x", tensor.Int64, "n", "m")))
	memfs.Write("memfs://models/table.onnx", b.Bytes())
	memfs.Write("memfs://models/data/table.bin", tensor.Vector[int64](0, 10, 20, 30).Bytes())
	return tenonbeam.Config{Path: "counted://models/table.onnx", Options: "counting"}
}

// toRow makes a row of a key's digits, at the second of its first. Other keys give rows that are ill made.
func toRow(key string) (beam.EventTime, string, tenon.Values) {
	switch key {
	case "misshapen":
		return 0, key, tenon.Values{"x": tensor.Of([]int64{1}, 1, 2)}
	case "float":
		return 0, key, tenon.Values{"x": tensor.Of([]float32{1}, 1, 1)}
	case "empty":
		return 0, key, nil
	}
	var x []int64
	for _, digit := range key {
		x = append(x, int64(digit-'0'))
	}
	return mtime.FromMilliseconds(1000 * x[0]), key, tenon.Values{"x": tensor.Of(x, 1, len(x))}
}

func showScore(w beam.Window, at beam.EventTime, key string, out tenon.Values) string {
	text := fmt.Sprint(key, " at ", at, ": ", out["y"].(*tensor.Tensor).Ints())
	if interval, ok := w.(window.IntervalWindow); ok {
		text += fmt.Sprint(" from ", interval.Start)
	}
	return text
}

func showFailure(key string, f tenonbeam.Failure) string {
	reason, _, _ := strings.Cut(f.Reason, "):")
	return fmt.Sprint(key, " with ", len(f.Inputs), ": ", reason)
}

func rowsOf(s beam.Scope, keys ...string) beam.PCollection {
	return beam.ParDo(s, toRow, beam.CreateList(s, keys))
}

func expect(s beam.Scope, show any, col beam.PCollection, want ...string) {
	passert.EqualsList(s, beam.WindowInto(s, window.NewGlobalWindows(), beam.ParDo(s, show, col)), want)
}

// run runs a pipeline on Prism, and returns the transform's counters and its largest batch.
func run(t *testing.T, p *beam.Pipeline) map[string]int64 {
	t.Helper()
	needNamespace(t)
	downloads.Store(0)
	steps.Store(0)
	result, err := beam.Run(t.Context(), "prism", p)
	if err != nil {
		t.Fatal(err)
	}
	found := result.Metrics().Query(func(r metrics.SingleResult) bool { return r.Namespace() == "tenon" })
	numbers := map[string]int64{"downloads": downloads.Load(), "steps": steps.Load()}
	for _, counter := range found.Counters() {
		numbers[counter.Name()] += counter.Result()
	}
	for _, distribution := range found.Distributions() {
		numbers[distribution.Name()] = distribution.Result().Max
	}
	return numbers
}

func expectNumbers(t *testing.T, got, want map[string]int64) {
	t.Helper()
	for name, n := range want {
		if got[name] != n {
			t.Errorf("%s is %d, want %d", name, got[name], n)
		}
	}
}

func TestRowsAreBatchedByTheirDims(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	config := table()
	config.BatchSize = 3
	scored, failed := tenonbeam.Score(s, config, rowsOf(s, "1", "12", "2", "3", "30", "0"))
	expect(s, showScore, scored, "1 at 1000: [10]", "12 at 1000: [10 20]", "2 at 2000: [20]", "3 at 3000: [30]", "30 at 3000: [30 0]", "0 at 0: [0]")
	passert.Empty(s, beam.ParDo(s, showFailure, failed))
	expectNumbers(t, run(t, p), map[string]int64{"scored": 6, "batch_size": 3, "steps": 3})
}

func TestBadRowsFailAlone(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	scored, failed := tenonbeam.Score(s, table(), rowsOf(s, "1", "7", "2", "misshapen", "3"))
	expect(s, showScore, scored, "1 at 1000: [10]", "2 at 2000: [20]", "3 at 3000: [30]")
	expect(s, showFailure, failed, `7 with 1: node "Gather_2" (Gather`,
		`misshapen with 1: input "x": got a faulty tensor (int64[1 2] takes 2 elements, got 1), want int64[n m]`)
	expectNumbers(t, run(t, p), map[string]int64{"scored": 3, "failed": 2, "batch_size": 4})
}

func TestRowsAndResultsSurviveAShuffle(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	scored, failed := tenonbeam.Score(s, table(), beam.Reshuffle(s, rowsOf(s, "12", "misshapen", "float", "empty")))
	expect(s, showScore, beam.Reshuffle(s, scored), "12 at 1000: [10 20]")
	expect(s, showFailure, beam.Reshuffle(s, failed),
		`misshapen with 1: input "x": int64[1 2] takes 2 elements, got 1`,
		`float with 1: input "x": got float32[1 1], want int64[n m]`,
		`empty with 0: input "x": got nothing, want int64[n m]`)
	expectNumbers(t, run(t, p), map[string]int64{"scored": 1, "failed": 3})
}

func TestWindowsAreKept(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	scored, _ := tenonbeam.Score(s, table(), beam.WindowInto(s, window.NewSlidingWindows(time.Second, 2*time.Second), rowsOf(s, "1", "3")))
	expect(s, showScore, scored, "1 at 1000: [10] from 0", "1 at 1000: [10] from 1000", "3 at 3000: [30] from 2000", "3 at 3000: [30] from 3000")
	expectNumbers(t, run(t, p), map[string]int64{"batch_size": 1})
}

func TestAModelThatMixesRowsRunsEachAlone(t *testing.T) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("CumSum", nil, b.Input("x", tensor.Int64, "n", "m"), b.Constant(tensor.Scalar[int64](0))))
	memfs.Write("memfs://sum.onnx", b.Bytes())
	p, s := beam.NewPipelineWithRoot()
	scored, _ := tenonbeam.Score(s, tenonbeam.Config{Path: "counted://sum.onnx"}, rowsOf(s, "1", "2"))
	expect(s, showScore, scored, "1 at 1000: [1]", "2 at 2000: [2]")
	expectNumbers(t, run(t, p), map[string]int64{"batch_size": 1, "downloads": 1})
}

func TestAWorkerLoadsTheModelOnce(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	tenonbeam.Score(s, table(), beam.Reshuffle(s, rowsOf(s, strings.Split("0123012301230123", "")...)))
	expectNumbers(t, run(t, p), map[string]int64{"scored": 16, "loads": 1, "downloads": 2})
}

func TestABadModelFailsTheJob(t *testing.T) {
	needNamespace(t)
	memfs.Write("memfs://bad.onnx", []byte("<html>"))
	p, s := beam.NewPipelineWithRoot()
	tenonbeam.Score(s, tenonbeam.Config{Path: "memfs://bad.onnx"}, rowsOf(s, "1"))
	if _, err := beam.Run(t.Context(), "prism", p); !strings.Contains(fmt.Sprint(err), "opening the model memfs://bad.onnx") {
		t.Errorf("got %v, want an error that names the model", err)
	}
}

func TestABadConfigPanics(t *testing.T) {
	for want, config := range map[string]tenonbeam.Config{
		"the batch size is -1":      {Path: "m.onnx", BatchSize: -1},
		`no options are named "no"`: {Path: "m.onnx", Options: "no"},
		`scheme "nowhere"`:          {Path: "nowhere://m.onnx"},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}()
			_, s := beam.NewPipelineWithRoot()
			tenonbeam.Score(s, config, rowsOf(s, "1"))
		}()
	}
}
