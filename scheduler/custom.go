package scheduler

import (
	"reflect"
	"slices"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
)

// customKernels is the user's own kernels on the host. Rewrites must leave them their nodes.
// Those of a device are not among them: there, placement decomposes what fusions have made.
type customKernels struct {
	config  *Config
	keys    map[customKey]bool
	builtIn []string // the names of backends
}

type customKey struct {
	backend, kernel string
	operator        reflect.Type
}

func keyOf(e registrar.Entry) customKey { return customKey{e.Backend, e.Name, e.Operator} }

func (c *Config) customKernels() customKernels {
	custom := customKernels{config: c}
	if c.BuiltIn == nil || c.BuiltIn == c.Registrar {
		return custom
	}
	custom.keys, custom.builtIn = map[customKey]bool{}, c.BuiltIn.Backends()
	hosts := c.hostBackends()
	for _, e := range c.Registrar.List() {
		if slices.Contains(hosts, e.Backend) {
			custom.keys[keyOf(e)] = true
		}
	}
	for _, e := range c.BuiltIn.List() {
		delete(custom.keys, keyOf(e))
	}
	return custom
}

func (k customKernels) exist() bool { return len(k.keys) > 0 }

// formBackend reports whether a backend has none but such kernels.
func (k customKernels) formBackend(name string) bool {
	return k.exist() && !slices.Contains(k.builtIn, name) && k.config.Devices[name] == nil
}

// claim reports whether a node's first choice is one of the kernels.
func (k customKernels) claim(n *graph.Node) bool {
	choices, err := k.config.choices(n, k.config.Backends...)
	return err == nil && k.keys[keyOf(choices[0].Entry)]
}

// sparedBy returns rules that take no work away from the kernels.
func (k customKernels) sparedBy(rules []rewrite.Rule) []rewrite.Rule {
	if !k.exist() {
		return rules
	}
	rules = slices.Clone(rules)
	for i, rule := range rules {
		if rule.Phase != rewrite.Decompose {
			rules[i] = rule.Sparing(k.claim)
		}
	}
	return rules
}
