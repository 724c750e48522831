package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/tensor"
)

// force says how firmly a node is held to a backend.
type force uint8

const (
	unforced      force = iota
	forcedAsModel       // if it does floating-point work
	forcedByName
)

// assignment says where a node should run.
type assignment struct {
	backend string
	why     string // it is not the first backend
	force   force
	inParts bool // the backend has the node's decomposition, but not the node
	static  bool // the node depends on dims and constants alone
}

// placer decides where nodes run, before backends lower them.
type placer struct {
	byNode   map[*graph.Node]*assignment
	byName   map[string]*assignment // for the nodes that rewrites put in their place
	matched  map[string]bool        // the keys of Config.Place that named a node
	admitted map[admission]bool
}

// admission is a constant that counts against a device's room.
type admission struct {
	constant *tensor.Tensor
	device   *deviceState
}

func (c *compiler) place(g *graph.Graph) {
	if c.settings.devices == nil && c.Place == nil && !slices.ContainsFunc(c.Backends, c.custom.formBackend) {
		return
	}
	nodes := g.Nodes()
	for _, n := range nodes {
		if n.Name == "" { // what a rewrite puts in its place is known by the name
			n.Name = fmt.Sprintf("%s_%d", operator.Name(n.Op), len(c.byNode))
		}
		if n.Bodies == nil {
			c.byNode[n] = c.judge(n)
			c.byName[n.Name] = c.byNode[n]
		}
	}
	c.drainIslands(nodes)
}

// assignmentOf returns nil until the node's graph has been placed.
func (c *compiler) assignmentOf(n *graph.Node) *assignment {
	if v, origin := c.byNode[n], c.byName[n.Name]; v != nil || origin == nil {
		return v
	}
	v := *c.byName[n.Name]
	v.force, v.inParts, v.static = min(v.force, forcedAsModel), false, c.isStatic(n)
	if c.Devices[v.backend] != nil && v.static && !givesFloats(n) {
		v = assignment{why: dimsAlone, static: true}
	}
	c.byNode[n] = &v
	return &v
}

const dimsAlone = "it depends on dims alone"

// breaks reports whether it would defy the user to run the node on a backend other than the forced one.
func (v *assignment) breaks(n *graph.Node) bool {
	return v.force == forcedByName || v.force == forcedAsModel && givesFloats(n) && !v.static
}

// runs reports whether a backend's rules apply to a node: it would run the node, or none would.
func (c *compiler) runs(backendName string, n *graph.Node) bool {
	backends := c.Backends
	if v := c.assignmentOf(n); v != nil && v.inParts {
		return v.backend == backendName
	} else if v != nil {
		backends = c.backendsFor(n, v.backend)
	}
	choices, err := c.resolve(n.Op, graph.Infos(n.In), graph.Infos(n.Out), backends)
	return err != nil || choices[0].Backend == backendName
}

// backendsFor returns the backends to ask for a kernel: the preferred one, the host's, and
// then other devices, which may have made the node by their own rewrites.
func (c *compiler) backendsFor(n *graph.Node, preferred string) []string {
	rank := func(name string) int {
		switch {
		case name == preferred:
			return 0
		case c.Devices[name] == nil:
			return 1
		}
		return 2
	}
	order := slices.SortedStableFunc(slices.Values(c.Backends), func(a, b string) int { return rank(a) - rank(b) })
	if holdsPointers(n) {
		order = slices.DeleteFunc(order, func(name string) bool { return c.Devices[name] != nil })
	}
	return order
}

func holdsPointers(n *graph.Node) bool {
	return slices.ContainsFunc(slices.Concat(n.In, n.Out), func(v *graph.Value) bool {
		return v != nil && v.Present() && (v.Kind != operator.KindTensor || v.DType == tensor.String)
	})
}

func givesFloats(n *graph.Node) bool {
	return slices.ContainsFunc(n.Out, func(v *graph.Value) bool { return v.Kind == operator.KindTensor && v.DType.IsFloat() })
}

func (c *compiler) isStatic(n *graph.Node) bool {
	switch n.Op.(type) {
	case operator.Shape, operator.Size:
		return true
	}
	return !operator.IsRandom(n.Op) && !slices.ContainsFunc(n.In, func(v *graph.Value) bool {
		return v != nil && v.Const == nil && (c.byNode[v.Producer] == nil || !c.byNode[v.Producer].static)
	})
}

// forcing returns the backend that the longest fitting key of Config.Place holds a node to.
func (c *compiler) forcing(node string) (backendName string, how force) {
	best := ""
	for key := range c.Place {
		prefix, open := strings.CutSuffix(key, "*")
		if key != "" && (key == node || open && strings.HasPrefix(node, prefix)) {
			c.matched[key] = true
			if key == node || best != node && len(key) > len(best) {
				best = key
			}
		}
	}
	backendName = c.Place[best]
	switch {
	case backendName == "":
		return "", unforced
	case best == node && best != "":
		return backendName, forcedByName
	}
	return backendName, forcedAsModel
}

func forcedError(backendName, obstacle string) error {
	return fmt.Errorf("it is forced onto %s, but %s", backendName, obstacle)
}

// unmatchedPlaces reports the keys of Config.Place that name no node.
func (c *compiler) unmatchedPlaces() (faults []error) {
	for _, key := range slices.Sorted(maps.Keys(c.Place)) {
		if key != "" && !c.matched[key] {
			faults = append(faults, fmt.Errorf("%q is to be placed on %s, but the plan has no such node; rewrites may have merged it, so take names from the plan's explanation", key, c.Place[key]))
		}
	}
	return faults
}

func (c *compiler) judge(n *graph.Node) *assignment {
	v := &assignment{static: c.isStatic(n)}
	candidates := c.Backends
	forced, how := c.forcing(n.Name)
	v.force = how
	if how != unforced {
		candidates, v.why = c.backendsFor(n, forced), "forced"
	}
	for i, name := range candidates {
		obstacle := c.obstacle(n, name, v)
		if obstacle == "" {
			v.backend = name
			break
		}
		if i == 0 {
			v.why = obstacle
		}
	}
	if v.backend != forced && v.breaks(n) {
		c.fail(n.Source().Fault(n.Name, forcedError(forced, v.why)))
	}
	if v.backend != forced {
		v.force = unforced
	}
	return v
}

// obstacle says why a backend should not run a node. If there is none, the node's memory is counted.
func (c *compiler) obstacle(n *graph.Node, backendName string, v *assignment) string {
	on := c.settings.deviceOf(backendName)
	if on != nil && holdsPointers(n) {
		return "a device holds no strings or containers"
	}
	if on != nil && v.static && !givesFloats(n) && v.force != forcedByName {
		return dimsAlone
	}
	wanted, served := c.serves(backendName, n)
	if !served && (!c.takesParts(backendName) || !c.servesParts(backendName, n)) {
		return fmt.Sprintf("%s has no kernel for %s", backendName, wanted)
	}
	if on != nil {
		if needed, fits := c.admit(on, n, v.force != unforced); !fits {
			return fmt.Sprintf("with it %s would need %d bytes, and has %d", backendName, needed, on.room)
		}
	}
	v.inParts = !served
	return ""
}

func (c *Config) choices(n *graph.Node, backends ...string) ([]registrar.Choice, error) {
	params, _, _ := n.Op.Signature().Parse()
	return c.resolve(n.Op, params.Pad(graph.Infos(n.In)), graph.Infos(n.Out), backends)
}

func (c *compiler) serves(backendName string, n *graph.Node) (wanted string, ok bool) {
	_, err := c.choices(n, backendName)
	if missing, ok := errors.AsType[*registrar.NoKernelError](err); ok {
		return missing.Wanted.String(), false
	}
	return operator.Name(n.Op), err == nil
}

// takesParts reports whether a node that a backend lacks is decomposed for it, rather than left to the next.
func (c *compiler) takesParts(backendName string) bool {
	return c.Devices[backendName] != nil || c.custom.formBackend(backendName)
}

func isLarge(v *graph.Value) bool { return v.Len() > maxComputed }

// servesParts reports whether a backend can do a node's decomposition, but for small integer parts such as arithmetic on dims.
func (c *compiler) servesParts(backendName string, n *graph.Node) bool {
	b, twin := isolate(n)
	if b.Err() != nil {
		return false
	}
	for i, v := range n.Out {
		if v.Used() {
			b.Output(twin.Out[i])
		}
	}
	trial := rewrite.New(c.decompositions(), nil)
	var served func(n *graph.Node, depth int) bool
	served = func(n *graph.Node, depth int) bool {
		if _, ok := c.serves(backendName, n); depth > 0 && (ok || n.Removed() || !givesFloats(n) && !slices.ContainsFunc(n.Out, isLarge)) {
			return true
		}
		parts, _ := trial.Decompose(b.Graph, n)
		return parts != nil && depth < maxDecompositions && !slices.ContainsFunc(parts, func(part *graph.Node) bool { return !served(part, depth+1) })
	}
	return givesFloats(n) && served(twin, 0)
}

// admit counts a node's memory against a device's room, if it fits or must. Dims that are not known yet count when they are.
func (c *compiler) admit(on *deviceState, n *graph.Node, must bool) (needed int64, fits bool) {
	var taken []tensor.DType // a kernel may want its weights widened
	if choices, err := c.choices(n, on.backend); err == nil {
		taken = choices[0].InTypes
	}
	l := &on.expected
	weights, passing, largest := l.weights, int64(0), int64(0)
	for i, v := range slices.Concat(n.In, n.Out) {
		switch {
		case v == nil || c.admitted[admission{v.Const, on}]:
		case v.Const != nil:
			size := bytesOf(v.Info)
			if i < len(taken) {
				size = bytesOf(withDType(v.Info, taken[i]))
			}
			weights, largest = weights+size, max(largest, size)
		default:
			passing += bytesOf(v.Info)
		}
	}
	needed = weights + max(l.peak, passing)
	if !must && (needed > on.room || max(largest, passing) > on.Info().LargestBuffer) {
		return needed, false
	}
	for _, v := range n.In {
		if v != nil && v.Const != nil {
			c.admitted[admission{v.Const, on}] = true
		}
	}
	l.weights, l.peak = weights, max(l.peak, passing)
	return needed, true
}

func bytesOf(info operator.Info) int64 { return int64(info.Len()) * int64(info.DType.Size()) }
