// Package differential compares Tenon with ONNX Runtime on seeded random models.
// Where ONNX Runtime departs from the specification, the family that would meet
// the departure says so and draws round it.
//
//	go test ./differential -run TestOperators/Conv -seeds 1000
package differential

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/bench/peer/internal/ort"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

var (
	library = flag.String("library", ort.DefaultLibrary(), "ONNX Runtime's shared library")
	seeds   = flag.Int("seeds", 60, "the models drawn for each family")
)

type (
	graph = randgraph.G
	attrs = randgraph.Attrs
)

// family draws models of one operator, or a few alike, at one of some opsets.
type family struct {
	name      string
	opsets    []int
	draw      func(g *graph)
	tolerance valuediff.Tolerance // if not the usual one
}

// since returns the opsets from first on.
func since(first int) (opsets []int) {
	for opset := first; opset <= 24; opset++ {
		opsets = append(opsets, opset)
	}
	return opsets
}

func TestOperators(t *testing.T) {
	for _, f := range slices.Concat(arithmetic, movement, windows, layers, quantisation, control, classical, fused) {
		t.Run(f.name, func(t *testing.T) {
			compareSeeds(t, f.tolerance, func(seed int) *graph {
				g := randgraph.New(seed, f.opsets...)
				f.draw(g)
				return g
			})
		})
	}
}

func TestNetworks(t *testing.T) {
	for _, network := range randgraph.Networks {
		t.Run(network.Name, func(t *testing.T) {
			var tolerance valuediff.Tolerance
			if network.Rounds {
				tolerance = valuediff.RelativeL2(0.03)
			}
			compareSeeds(t, tolerance, network.Draw)
		})
	}
}

var (
	load = sync.OnceValues(func() (string, error) { return ort.Load(*library) })

	errRefused = errors.New("ONNX Runtime refuses the model")
)

func compareSeeds(t *testing.T, tolerance valuediff.Tolerance, draw func(seed int) *graph) {
	if _, err := os.Stat(*library); err != nil {
		t.Skipf("%v; scripts/get-onnxruntime fetches it", err)
	}
	if _, err := load(); err != nil {
		t.Fatal(err)
	}
	if tolerance == nil {
		tolerance = valuediff.Elementwise
	}
	const maxFailures = 3
	path, refused, failures := filepath.Join(t.TempDir(), "model.onnx"), 0, 0
	for seed := 0; seed < *seeds && failures < maxFailures; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			g := draw(seed)
			if err := compare(t, g, path, tolerance); errors.Is(err, errRefused) {
				refused++
				t.Skip(err)
			} else if err != nil {
				failures++
				t.Errorf("%v\n%v", err, g)
			}
		})
	}
	if refused > *seeds/3 {
		t.Errorf("%v in %d of %d draws, which leaves too few to compare", errRefused, refused, *seeds)
	}
}

func compare(t *testing.T, g *graph, path string, tolerance valuediff.Tolerance) error {
	if len(g.Inputs) == 0 {
		g.Out(feed(g, f32, 1)) // the binding needs an input
	}
	names := slices.Clone(g.Outputs)
	for _, name := range names {
		// The binding cannot return a scalar, so ONNX Runtime gives the elements and the dims.
		g.Out(g.Call("Reshape", name, g.List(-1)), g.Call("Shape", name))
	}
	if err := os.WriteFile(path, g.Bytes(), 0o666); err != nil {
		return err
	}
	want, err := runORT(g, path, g.Outputs[len(names):])
	if err != nil {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	model, err := tenon.Open(path)
	if err != nil {
		return err
	}
	defer model.Close()
	got, err := model.Run(t.Context(), g.Feeds)
	if err != nil {
		return err
	}
	for k, name := range names {
		elements, dims := want[2*k], want[2*k+1]
		if err := valuediff.Compare(got[name], elements.Reshape(dims.Ints()...), tolerance); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := valuediff.Compare(got[g.Outputs[len(names)+2*k+1]], dims, tolerance); err != nil {
			return fmt.Errorf("the Shape of %s: %w", name, err)
		}
	}
	return nil
}

func runORT(g *graph, path string, names []string) ([]*tensor.Tensor, error) {
	session, err := ort.Open(path, ort.Config{Inputs: g.Inputs, Outputs: names, Threads: 1, Plain: true})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	var inputs []*tensor.Tensor
	for _, name := range g.Inputs {
		inputs = append(inputs, g.Feeds[name].(*tensor.Tensor))
	}
	call, err := session.Bind(inputs, nil)
	if err != nil {
		return nil, err
	}
	defer call.Close()
	if err := call.Run(); err != nil {
		return nil, err
	}
	outputs := make([]*tensor.Tensor, len(names))
	for k := range outputs {
		outputs[k], err = call.Output(k)
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}
