package scheduler

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"unsafe"
	"weak"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/tensor"
)

// maxDecompositions is how deeply decompositions may nest.
const maxDecompositions = 16

// compiler is the state that a graph and its bodies share while they are compiled.
type compiler struct {
	Config
	settings *settings
	rewriter *rewrite.Rewriter
	custom   customKernels
	owned    map[constantKey]*tensor.Tensor
	counted  map[unsafe.Pointer]int64 // the bytes of the constants on the Go heap, by their start
	plans    map[*graph.Graph]*Plan
	origins  map[weak.Pointer[tensor.Tensor]]origin // of the folded constants that can be undone
	folding  bool                                   // the plan is run once, while borrowed memory lasts
	spent    spending
	faults   []error
	uploaded map[uploadKey]backend.Span
	staging  []byte                  // holds borrowed bytes on their way to a device
	offered  map[*tensor.Tensor]bool // the constants of a first plan that later ones may share
	made     weightIndex             // the weights of a later plan that no other had
	placer
}

// Compile makes the plan that computes g's outputs, which get the given names.
// It uses g up. The error lists every kernel that is missing.
func Compile(g *graph.Graph, outputs []string, config Config) (plan *Plan, err error) {
	if config.Registrar == nil {
		return nil, errors.New("the configuration has no registrar")
	}
	config.Limits, err = config.Limits.WithDefaults()
	if err != nil {
		return nil, err
	}
	edit := config.Edit
	config.Edit = nil // it is for g alone, and a plan may keep the rest
	c := &compiler{
		Config:   config,
		settings: &settings{threads: runtime.GOMAXPROCS(0), limit: config.Limits.Allowance(), observe: config.Observe, weights: new(memory.Store), account: new(account)},
		owned:    map[constantKey]*tensor.Tensor{},
		counted:  map[unsafe.Pointer]int64{},
		plans:    map[*graph.Graph]*Plan{},
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer c.catch(&err)
	if config.Threads > 0 {
		c.settings.threads = min(config.Threads, c.settings.threads)
	}
	c.settings.weights.Threads = c.settings.threads
	c.joinStore()
	c.settings.seeds.Store(config.Seed)
	c.settings.sites = newSites(config)
	if c.settings.sites != nil {
		c.uploaded, c.settings.standIns = map[uploadKey]backend.Span{}, standIns{config: config.forHost(), byStep: map[*step]*standIn{}}
		c.settings.turns = newTurns()
	}
	c.custom = c.customKernels()
	c.rewriter = rewrite.New(c.rules(), c.evaluate)
	c.rewriter.Visit = c.turnTo
	if edit != nil {
		if err := edit(c.evaluate); err != nil {
			return nil, err
		}
	}
	if len(outputs) != len(g.Outputs) {
		return nil, fmt.Errorf("got %d names for %d outputs", len(outputs), len(g.Outputs))
	}
	feeds, err := findFeeds(g, outputs, config.Feedback)
	if err != nil {
		return nil, err
	}
	plan = c.compile(g, feeds...)
	if config.First == nil { // a later plan may need only some of the nodes
		c.faults = append(c.faults, c.unmatchedPlaces()...)
	}
	if c.faults != nil {
		plan.Close()
		return nil, errors.Join(c.faults...)
	}
	if err := plan.openAccount(config.Budget, c.weightBytes()); err != nil {
		plan.Close()
		return nil, err
	}
	c.settings.store.publish(c.made, c.settings)
	for i, name := range outputs {
		plan.outputs[i].name = name
	}
	for i, f := range feeds {
		plan.outputs[f.output].grows = f.grows
		feeds[i].site = plan.slots[plan.outputs[f.output].slot].site
	}
	plan.feeds, plan.report = feeds, c.rewriter.Report
	return plan, nil
}

func (c *compiler) rules() []rewrite.Rule {
	var rules []rewrite.Rule
	for _, name := range c.Backends {
		own := c.Rules[name]
		if slices.Contains(c.custom.builtIn, name) {
			own = c.custom.sparedBy(own)
		}
		for _, rule := range own {
			if len(c.Backends) > 1 && rule.Phase != rewrite.Decompose {
				rule = rule.When(func(n *graph.Node) bool { return c.runs(name, n) })
			}
			rules = append(rules, rule)
		}
	}
	return slices.Concat(c.custom.sparedBy(c.Rules[""]), rules)
}

func (c *compiler) resolve(op operator.Operator, in, out []operator.Info, backends []string) ([]registrar.Choice, error) {
	return c.Registrar.Resolve(registrar.Query{Op: op, In: in, Out: out, Backends: backends, Exact: c.Exact})
}

// planner builds the plan of one graph.
type planner struct {
	*compiler
	graph *graph.Graph
	plan  *Plan
	home  map[*graph.Value]int32 // the slot that each value is computed in
	casts map[valueKey]int32
	reads map[*graph.Value]int // how often each constant has been read by a planned step
}

func (c *compiler) compile(g *graph.Graph, feeds ...feed) *Plan {
	if plan, ok := c.plans[g]; ok {
		return plan
	}
	if !c.NoRewrites {
		c.spent.credit(g)
		rounding.MarkBodies(g)
		c.rewriter.Optimize(g)
		growInPlace(g, feeds)
	}
	c.place(g)
	if !c.NoRewrites {
		c.rewriter.Lower(g)
		c.evict(nil)
	}
	p := &planner{
		compiler: c, graph: g, plan: &Plan{settings: c.settings, slots: make([]slot, 1)},
		home: map[*graph.Value]int32{}, casts: map[valueKey]int32{}, reads: map[*graph.Value]int{},
	}
	for _, v := range g.Inputs {
		p.home[v] = p.newSlot(v.Name, v.Type())
		p.plan.inputs = append(p.plan.inputs, port{name: v.Name, slot: p.home[v], unused: !v.Used()})
	}
	p.addNodes(g.Nodes(), 0)
	for _, v := range g.Outputs {
		p.plan.outputs = append(p.plan.outputs, port{name: v.Name, slot: p.slotOf(v, v.DType, nil)})
	}
	c.checkWeights()
	if !c.NoRewrites {
		p.plan.assumptions = g.Assumptions()
		c.settings.assumes = c.settings.assumes || g.Assumes()
	}
	c.plans[g] = p.plan
	return p.plan
}

func (p *planner) addNodes(nodes []*graph.Node, depth int) {
	for _, n := range nodes {
		if n.Removed() {
			continue
		}
		p.turnTo(n)
		err := p.addNode(n)
		p.checkWeights()
		if err == nil {
			continue
		}
		if leftToOthers(err) && depth < maxDecompositions {
			if v := p.byNode[n]; v != nil && depth == 0 {
				p.byName[n.Name] = v // the parts follow this node, not another of its name
			}
			parts, failure := p.rewriter.Decompose(p.graph, n)
			if parts != nil {
				p.addNodes(parts, depth+1)
				continue
			}
			err = errors.Join(err, failure)
		}
		p.fail(n.Source().Fault(n.Name, err))
		for _, v := range n.Out {
			p.home[v] = p.newSlot(v.Name, v.Type())
		}
	}
}

// fail records a fault, unless another node has shown the same one.
func (c *compiler) fail(fault *graph.NodeError) {
	const maxFaults = 64
	if len(c.faults) == maxFaults {
		return
	}
	for _, earlier := range c.faults {
		if errors.Unwrap(earlier).Error() == fault.Err.Error() {
			return
		}
	}
	c.faults = append(c.faults, fault)
}

func (p *planner) addNode(n *graph.Node) error {
	params, _, err := n.Op.Signature().Parse()
	if err != nil {
		return err
	}
	in, out := params.Pad(graph.Infos(n.In)), graph.Infos(n.Out)
	for i, v := range n.Out[1:] {
		if !v.Used() {
			out[i+1] = operator.Info{}
		}
	}
	s := &step{name: n.Name, origin: n.Origin, op: n.Op, declared: dtypesOf(in), outTypes: dtypesOf(out)}
	for i := range in {
		if params.At(i).Shaping && in[i].Present() {
			s.shaping = append(s.shaping, i)
		}
	}
	operands := operands{dtypes: s.declared}
	if n.Bodies == nil {
		operands, err = p.choosePlace(s, n, in, out)
		if err != nil {
			return err
		}
	}
	for _, body := range n.Bodies {
		s.bodies = append(s.bodies, p.compile(body))
	}
	if err := p.connectInputs(s, n, operands); err != nil {
		return err
	}
	for i, v := range n.Out {
		s.out = append(s.out, 0)
		if out[i].Present() {
			s.out[i] = p.newSlot(v.Name, withDType(v.Type(), s.outTypes[i]))
			p.home[v], p.plan.slots[s.out[i]].site = s.out[i], s.site
		}
	}
	p.plan.steps = append(p.plan.steps, s)
	return nil
}

func (p *planner) connectInputs(s *step, n *graph.Node, operands operands) (err error) {
	s.in = make([]int32, len(operands.dtypes))
	for i, v := range n.In {
		switch {
		case v == nil:
		case v.Const != nil && s.site != nil && !slices.Contains(s.shaping, i):
			s.in[i], err = p.uploadedSlot(v, operands.dtypes[i], s.site)
			if err != nil {
				return err
			}
		case v.Const != nil && slices.Contains(operands.released, i) && !slices.Contains(s.shaping, i):
			s.in[i] = p.newSlot(v.Name, withDType(v.Type(), operands.dtypes[i]))
			p.plan.slots[s.in[i]].released = true
		default:
			s.in[i] = p.slotOf(v, operands.dtypes[i], s.site)
		}
	}
	for _, v := range n.In {
		p.doneWith(v)
	}
	return nil
}

func (p *planner) newSlot(name string, info operator.Info) int32 {
	p.plan.slots = append(p.plan.slots, slot{name: name, info: info})
	return int32(len(p.plan.slots) - 1)
}

func dtypesOf(infos []operator.Info) []tensor.DType {
	dtypes := make([]tensor.DType, len(infos))
	for i, info := range infos {
		dtypes[i] = info.DType
	}
	return dtypes
}

func withDType(info operator.Info, dtype tensor.DType) operator.Info {
	info.DType = dtype
	return info
}
