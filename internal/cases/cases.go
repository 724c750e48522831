// Package cases runs test cases stored in ONNX's layout: a folder that holds
// model.onnx and test_data_set_N/{input,output}_K.pb.
package cases

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

// Cache returns the folder that holds the suites: $TENON_CACHE, else ~/.cache/tenon-dev.
func Cache() string {
	if dir := os.Getenv("TENON_CACHE"); dir != "" {
		return dir
	}
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".cache", "tenon-dev")
}

// Case is the path of a case's folder.
type Case string

// Find returns the cases under a folder, at any depth, in lexical order.
func Find(root string) (found []Case, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		c := Case(filepath.Join(root, path))
		if _, err := os.Stat(c.Model()); err == nil {
			found = append(found, c)
			return fs.SkipDir
		}
		return nil
	})
	return found, err
}

// Name returns the name of the case's folder.
func (c Case) Name() string { return filepath.Base(string(c)) }

// Model returns the path of the model's file.
func (c Case) Model() string { return filepath.Join(string(c), "model.onnx") }

func (c Case) set(n int) string { return filepath.Join(string(c), fmt.Sprint("test_data_set_", n)) }

// Sets returns the number of data sets.
func (c Case) Sets() (n int) {
	for exists(c.set(n)) {
		n++
	}
	return n
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Inputs reads the inputs of one data set.
func (c Case) Inputs(set int, ports []tenon.Port) (tenon.Values, error) {
	return codec.ReadNumbered(c.set(set), "input", ports)
}

// Outputs reads the stored answers of one data set.
func (c Case) Outputs(set int, ports []tenon.Port) (tenon.Values, error) {
	return codec.ReadNumbered(c.set(set), "output", ports)
}

// maxSets bounds the data sets that Check runs.
const maxSets = 4

// Check opens the model and compares its results with the stored ones. It ends
// by running the first data set again into the outputs of the last, which
// catches state that leaks from one run to the next.
func (c Case) Check(ctx context.Context, options ...tenon.Option) error {
	sets := min(c.Sets(), maxSets)
	if sets == 0 {
		return fmt.Errorf("%s has no data sets", c)
	}
	model, err := tenon.Open(c.Model(), options...)
	if err != nil {
		return err
	}
	defer model.Close()
	var out tenon.Values
	for set := 0; set < sets && err == nil; set++ {
		out, err = c.checkSet(model, set, func(in tenon.Values) (tenon.Values, error) { return model.Run(ctx, in) })
	}
	if err == nil {
		_, err = c.checkSet(model, 0, func(in tenon.Values) (tenon.Values, error) { return out, model.RunInto(ctx, in, out) })
		if err != nil {
			err = fmt.Errorf("running again with RunInto: %w", err)
		}
	}
	return err
}

func (c Case) checkSet(model *tenon.Model, set int, run func(tenon.Values) (tenon.Values, error)) (tenon.Values, error) {
	in, err := c.Inputs(set, model.Inputs())
	if err != nil {
		return nil, err
	}
	want, err := c.Outputs(set, model.Outputs())
	if err != nil {
		return nil, err
	}
	before := tenon.Values{}
	for name, value := range in {
		before[name] = tensor.Clone(value)
	}
	got, err := run(in)
	if err != nil {
		return nil, fmt.Errorf("data set %d: %w", set, err)
	}
	for _, port := range model.Outputs() {
		if err := valuediff.Compare(got[port.Name], want[port.Name], c.Tolerance()); err != nil {
			return nil, fmt.Errorf("data set %d, output %q: %w", set, port.Name, err)
		}
	}
	for name, value := range in {
		if err := valuediff.Compare(value, before[name], valuediff.Exactly); err != nil {
			return nil, fmt.Errorf("data set %d: the run changed its input %q: %w", set, name, err)
		}
	}
	return got, nil
}

// Tolerance returns the case's tolerance. Rounding compounds in a whole network
// of low precision, and in one that takes logarithms near zero; the end of its
// name marks such a case.
func (c Case) Tolerance() valuediff.Tolerance {
	for suffix, limit := range map[string]float64{"_fp16": 0.01, "_int8": 0.06, "_int4": 0.05, "_pitch": 0.003} {
		if strings.HasSuffix(c.Name(), suffix) && !strings.Contains(c.Name(), "test_") {
			return valuediff.RelativeL2(limit)
		}
	}
	return valuediff.Elementwise
}
