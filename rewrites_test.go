package tenon_test

import (
	"flag"
	"regexp"
	"strconv"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/randgraph"
	"github.com/tenon/tenon/internal/valuediff"
)

var seeds = flag.Int("seeds", 0, "the random models drawn of each kind, if not the usual number")

// expectedRules names rewrites that the usual models of each kind must meet, so that the property is not empty.
var expectedRules = map[string][]string{
	"perceptron":    {"FC and bias", "FC and residual", "FC and activation", "GELU", "softmax"},
	"convolutional": {"BatchNorm by constants", "Conv and padding", "Conv and residual", "Conv and activation", "channels last"},
	"transformer":   {"attention", "attention with a past", "LayerNorm", "RMSNorm", "rotary embedding", "block weights"},
	"elementwise":   {"element-wise chain", "multiplying by 1", "double cast"},
	"rearranging":   {"merge transposes", "merge reshapes", "merge slices"},
	"quantised":     {"integer convolution", "integer product", "integer layer"},
}

func TestRewritesKeepResults(t *testing.T) {
	const usualSeeds = 60
	appliedRule := regexp.MustCompile(`(?m)^rewrote \d+: (.*)`)
	for _, network := range randgraph.Networks {
		t.Run(network.Name, func(t *testing.T) {
			applied, ran := map[string]bool{}, 0
			for seed := 0; seed < max(*seeds, usualSeeds) && !t.Failed(); seed++ {
				t.Run(strconv.Itoa(seed), func(t *testing.T) {
					for _, rule := range appliedRule.FindAllStringSubmatch(compareWithPlain(t, network, seed), -1) {
						applied[rule[1]] = true
					}
					ran++
				})
			}
			for _, rule := range expectedRules[network.Name] {
				if ran >= usualSeeds && !applied[rule] {
					t.Errorf("no model met the rewrite %q", rule)
				}
			}
		})
	}
}

// compareWithPlain runs a model at three sizes into one set of outputs, and returns its plan.
func compareWithPlain(t *testing.T, network randgraph.Network, seed int) string {
	g, tolerance := network.Draw(seed), valuediff.Elementwise
	if network.Rounds {
		tolerance = valuediff.RelativeL2(0.03)
	}
	var models [2]*tenon.Model
	for i, options := range [][]tenon.Option{{tenon.NoRewrites()}, nil} {
		var err error
		models[i], err = tenon.OpenBytes(g.Bytes(), options...)
		if err != nil {
			t.Fatalf("%v\n%v", err, g)
		}
		defer models[i].Close()
	}
	plain, rewritten, got := models[0], models[1], tenon.Values{}
	for _, growth := range []int{1, 2, 0} {
		in := network.DrawGrown(seed, growth).Feeds
		want, err := plain.Run(t.Context(), in)
		if err == nil {
			err = rewritten.RunInto(t.Context(), in, got)
		}
		if err != nil {
			t.Fatalf("on %v: %v\n%v", in, err, g)
		}
		for _, name := range g.Outputs {
			if err := valuediff.Compare(got[name], want[name], tolerance); err != nil {
				t.Fatalf("%s, on %v: %v\n%v\n%s", name, in, err, g, rewritten.Explain())
			}
		}
	}
	return rewritten.Explain()
}
