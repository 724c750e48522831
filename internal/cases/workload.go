package cases

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Workload is a model to time, with the inputs of its case or else generated ones.
type Workload struct {
	Name, Model string
	Case        Case           // empty for a bare model file
	Dims        map[string]int // the sizes of symbols in generated inputs; 1 if absent
}

// Locate finds a model file, a case's folder, or the name of a case in the cache.
func Locate(arg string, dims map[string]int) (Workload, error) {
	if info, err := os.Stat(arg); err == nil && !info.IsDir() {
		return Workload{Name: strings.TrimSuffix(filepath.Base(arg), ".onnx"), Model: arg, Dims: dims}, nil
	}
	for _, dir := range []string{arg, filepath.Join(Cache(), arg), filepath.Join(Cache(), "zoo", arg), filepath.Join(Cache(), "real", arg)} {
		if c := Case(dir); exists(c.Model()) {
			if c.Sets() == 0 {
				return Workload{Name: c.Name(), Model: c.Model(), Dims: dims}, nil
			}
			if len(dims) > 0 {
				return Workload{}, fmt.Errorf("%s has stored inputs; to choose dims, name %s", arg, c.Model())
			}
			return Workload{Name: c.Name(), Model: c.Model(), Case: c}, nil
		}
	}
	return Workload{}, fmt.Errorf("%s is not a file, a folder with a model.onnx, or a case in %s", arg, Cache())
}

// Sets returns the number of sets of inputs.
func (w Workload) Sets() int {
	if w.Case == "" {
		return 1
	}
	return w.Case.Sets()
}

// Inputs returns one set of inputs. Generated floats lie between 0 and 1, and
// other elements are 1, which suits both token ids and masks.
func (w Workload) Inputs(set int, ports []tenon.Port) (tenon.Values, error) {
	if w.Case != "" {
		return w.Case.Inputs(set, ports)
	}
	values, used := tenon.Values{}, map[string]bool{}
	for _, port := range ports {
		if port.Type.Kind != operator.KindTensor || !port.Type.Ranked() {
			return nil, fmt.Errorf("cannot generate input %q, %v: want a tensor of known rank", port.Name, port.Type)
		}
		dims := make([]int, port.Type.Rank())
		for i, d := range port.Type.Shape {
			var known bool
			dims[i], known = d.Eval(func(symbol string) (int, bool) {
				size, ok := w.Dims[symbol]
				used[symbol] = true
				return size, ok
			})
			if !known {
				dims[i] = 1
			}
		}
		var err error
		values[port.Name], err = generate(port.Type.DType, dims)
		if err != nil {
			return nil, fmt.Errorf("cannot generate input %q: %w", port.Name, err)
		}
	}
	for symbol := range w.Dims {
		if !used[symbol] {
			return nil, fmt.Errorf("no input has a dim named %q; the inputs are %s", symbol, codec.ListPorts(ports))
		}
	}
	return values, nil
}

func generate(dtype tensor.DType, dims []int) (*tensor.Tensor, error) {
	const limit = 1 << 29
	if n, err := tensor.Count(dims); err != nil || n > limit {
		return nil, fmt.Errorf("got dims %v, want sizes that give 0 to %d elements", dims, limit)
	}
	t, random := tensor.New(tensor.Float32, dims...), rand.New(rand.NewPCG(1, 1))
	elements, _ := tensor.Data[float32](t)
	for i := range elements {
		elements[i] = 1
		if dtype.IsFloat() {
			elements[i] = random.Float32()
		}
	}
	return tensor.Cast(t, dtype)
}
