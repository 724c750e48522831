package tenon_test

import (
	"flag"
	"regexp"
	"strconv"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/randgraph"
)

var seeds = flag.Int("seeds", 100, "the random models drawn of each kind")

func TestRewritesKeepResults(t *testing.T) {
	for _, network := range randgraph.Networks {
		t.Run(network.Name, func(t *testing.T) {
			tolerance := cases.Elementwise
			if network.Rounds {
				tolerance = cases.RelativeL2(0.03)
			}
			applied := map[string]int{}
			for seed := 0; seed < *seeds && !t.Failed(); seed++ {
				t.Run(strconv.Itoa(seed), func(t *testing.T) {
					g := network.Draw(seed)
					want, _ := runDrawn(t, g, tenon.NoRewrites())
					got, plan := runDrawn(t, g)
					for _, name := range g.Outputs {
						if err := cases.Compare(got[name], want[name], tolerance); err != nil {
							t.Fatalf("%s: %v\n%v\n%s", name, err, g, plan)
						}
					}
					for _, rule := range rewrote.FindAllStringSubmatch(plan, -1) {
						applied[rule[1]]++
					}
				})
			}
			t.Log(applied)
		})
	}
}

var rewrote = regexp.MustCompile(`(?m)^rewrote \d+: (.*)`)

func runDrawn(t *testing.T, g *randgraph.G, options ...tenon.Option) (out tenon.Values, plan string) {
	t.Helper()
	model, err := tenon.OpenBytes(g.Bytes(), options...)
	if err != nil {
		t.Fatalf("%v\n%v", err, g)
	}
	defer model.Close()
	if out, err = model.Run(t.Context(), g.Feeds); err != nil {
		t.Fatalf("%v\n%v", err, g)
	}
	return out, model.Explain()
}
