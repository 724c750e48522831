package tenon_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/tensor"
)

// TestRewritesKeepTheGraphsAnswer holds rewrites and tuned kernels to "What a rewrite may change"
// in docs/architecture.md. With -seeds it runs longer.
func TestRewritesKeepTheGraphsAnswer(t *testing.T) {
	tryNetworks(t, slices.Concat(randgraph.Patterns, randgraph.Networks), tensor.Float32)
}

// The rules hold with bfloat16 too, whose rounding is then the measure of error.
func TestBFloat16KeepsTheGraphsAnswer(t *testing.T) {
	tryNetworks(t, randgraph.Networks, tensor.BFloat16)
}

func tryNetworks(t *testing.T, networks []randgraph.Network, precision tensor.DType) {
	const usualSeeds = 5 * int(randgraph.DataKinds)
	for _, network := range networks {
		if network.Rounds {
			continue // its operators have no float64 form
		}
		t.Run(network.Name, func(t *testing.T) {
			count, refused := max(*seeds, testkit.Draws(usualSeeds)), 0
			for seed := range count {
				t.Run(strconv.Itoa(seed), func(t *testing.T) {
					if !tryHostile(t, network, seed, precision) {
						refused++
					}
				})
			}
			if refused > count/4 {
				t.Errorf("%d of %d graphs do not run as they are written", refused, count)
			}
		})
	}
}

// tryHostile reports whether the written graph runs, and if so judges the rewritten one.
func tryHostile(t *testing.T, network randgraph.Network, seed int, precision tensor.DType) bool {
	data := randgraph.Data(seed) % randgraph.DataKinds
	g := network.Try(seed, randgraph.Trial{Data: data})
	written, err := runAsWritten(t, g)
	if err != nil {
		return false
	}
	model := openModel(t, g.Bytes(), tenon.Precision(precision))
	defer model.Close()
	got, err := model.Run(t.Context(), g.Feeds)
	// A few shakes may by chance all miss an element that is badly conditioned, so a miss earns another.
	const mostShakes = 12
	wide := map[string][]*tensor.Tensor{}
	for shake := 0; got != nil && shake <= mostShakes && (shake == 0 || err != nil); shake++ {
		var results tenon.Values
		results, err = runAsWritten(t, network.Try(seed, randgraph.Trial{Data: data, Wide: true, Shake: shake, Coarse: precision == tensor.BFloat16}))
		if err != nil {
			t.Fatalf("in float64: %v\n%v", err, g)
		}
		for _, name := range g.Outputs {
			wide[name] = append(wide[name], results[name].(*tensor.Tensor))
			if miss := judge(network.Judge, got[name].(*tensor.Tensor), written[name].(*tensor.Tensor), wide[name][0], wide[name][1:]); miss != nil {
				err = fmt.Errorf("%s: %w", name, miss)
			}
		}
	}
	if err != nil {
		t.Errorf("%v\n%v\n%s", err, g, model.Explain())
	}
	return true
}

func runAsWritten(t *testing.T, g *randgraph.G) (tenon.Values, error) {
	model := openModel(t, g.Bytes(), tenon.NoRewrites(), tenon.LooseDims())
	defer model.Close()
	return model.Run(t.Context(), g.Feeds)
}

// judge compares a result with that of the written graph, with its float64 form, and with shaken copies of that.
func judge(by randgraph.Judge, got, written, wide *tensor.Tensor, shaken []*tensor.Tensor) error {
	if got.DType() != written.DType() || !slices.Equal(got.Dims(), written.Dims()) {
		return fmt.Errorf("got %v, want %v", got, written)
	}
	want, allowed := wide.Floats(), make([]float64, wide.Len())
	switch by {
	case randgraph.AsWritten:
		want = written.Floats()
	case randgraph.Near:
		allowed = allowedErrors(want, written, shaken)
	}
	for i, g := range got.Floats() {
		if g != want[i] && !(math.Abs(g-want[i]) <= allowed[i]) && !math.IsInf(allowed[i], 1) {
			return fmt.Errorf("element %d is %v, want %v within %.3g; as written it is %v", i, g, want[i], allowed[i], written.Floats()[i])
		}
	}
	return nil
}

// allowedErrors gives each element a few times its own error, or the usual one's, as the written and the shaken graphs show
// them. Quartiles keep an outlier from excusing the other elements. An element that is not finite there may be anything.
func allowedErrors(want []float64, written *tensor.Tensor, shaken []*tensor.Tensor) []float64 {
	const multiple = 4
	const underflow = 0x1p-118 // what is lost where an exponential counts as 0
	precision := 1e-4
	if written.DType() == tensor.Float64 {
		precision = 1e-13
	}
	own := make([]float64, len(want))
	for i, w := range written.Floats() {
		own[i] = math.Abs(w - want[i])
	}
	for _, other := range shaken {
		for i, s := range other.Floats() {
			own[i] = max(own[i], 2*math.Abs(s-want[i]))
		}
	}
	usual := multiple*usualSize(own) + precision*usualSize(want) + underflow
	for i, w := range want {
		own[i] = multiple*own[i] + precision*math.Abs(w) + usual
		if math.IsNaN(own[i]) {
			own[i] = math.Inf(1)
		}
	}
	return own
}

// usualSize returns the upper quartile of the magnitudes of the values that are finite and not 0.
func usualSize(values []float64) float64 {
	var sizes []float64
	for _, v := range values {
		if size := math.Abs(v); size > 0 && size <= math.MaxFloat64 {
			sizes = append(sizes, size)
		}
	}
	if sizes == nil {
		return 0
	}
	slices.Sort(sizes)
	return sizes[len(sizes)*3/4]
}
