package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"unsafe"
	"weak"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/graph/rowwise"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/rewrite"
	"github.com/tenon/tenon/rewrite/rounding"
	"github.com/tenon/tenon/scheduler/internal/account"
	"github.com/tenon/tenon/scheduler/internal/weights"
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
	plans    map[*graph.Graph]*program
	lastRows map[*graph.Graph][]int                 // the outputs that are cut to their last row
	origins  map[weak.Pointer[tensor.Tensor]]origin // of the folded constants that can be undone
	folding  bool                                   // the plan is run once, while borrowed memory lasts
	used     compileUsage
	faults   []error
	uploaded map[uploadKey]backend.Span
	staging  []byte                  // holds borrowed bytes on their way to a device
	offered  map[*tensor.Tensor]bool // the constants of a first plan that later ones may share
	made     weights.Index           // the weights of a later plan that no other had
	placer
}

func newCompiler(config Config) (c *compiler, err error) {
	if config.Registrar == nil {
		return nil, errors.New("the configuration has no registrar")
	}
	if config.Threads < 0 {
		return nil, fmt.Errorf("the number of threads is %d, want 0 or more", config.Threads)
	}
	config.Limits, err = config.Limits.WithDefaults()
	if err != nil {
		return nil, err
	}
	config.Context = cmp.Or(config.Context, context.Background())
	threads := pool.Threads(config.Threads)
	s := &settings{
		threads: threads, precision: config.Precision, limit: config.Limits.Allowance(), observe: config.Observe,
		allocate: config.Allocate, weights: &memory.Store{Threads: threads, Source: config.Allocate},
		account: new(account.Account), devices: newDeviceStates(config),
	}
	s.seeds.Store(config.Seed)
	if s.devices != nil {
		s.hostFallbacks = hostFallbacks{config: config.forHost(), byStep: map[*step]*hostFallback{}}
		s.semaphore = newSemaphore()
	}
	c = &compiler{
		Config: config, settings: s,
		owned: map[constantKey]*tensor.Tensor{}, counted: map[unsafe.Pointer]int64{},
		plans: map[*graph.Graph]*program{}, uploaded: map[uploadKey]backend.Span{}, lastRows: map[*graph.Graph][]int{},
		origins: map[weak.Pointer[tensor.Tensor]]origin{},
		placer:  placer{map[*graph.Node]*assignment{}, map[string]*assignment{}, map[string]bool{}, map[admission]bool{}},
	}
	c.custom = c.customKernels()
	c.joinStore()
	return c, nil
}

func (c *compiler) useRules(rules []rewrite.Rule) {
	c.rewriter = rewrite.New(rules, c.evaluate)
	c.rewriter.Visit = func(n *graph.Node) bool {
		c.used.node = n
		return c.Context.Err() == nil
	}
}

// guarded calls work, and turns a panic into an error that names the node.
func (c *compiler) guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = c.atNode(panicError(cause))
		}
	}()
	return work()
}

// atNode adds the node that is being worked on to an error.
func (c *compiler) atNode(err error) error {
	if n := c.used.node; n != nil {
		return n.Source().Fault(n.Name, err)
	}
	return fmt.Errorf("compiling the graph: %w", err)
}

// compileProgram uses g up.
func compileProgram(g *graph.Graph, outputs []string, config Config) (plan *program, err error) {
	if len(outputs) != len(g.Outputs) {
		return nil, fmt.Errorf("got %d names for %d outputs", len(outputs), len(g.Outputs))
	}
	feeds, err := findFeeds(g, outputs, config.Feedback)
	if err != nil {
		return nil, err
	}
	c, err := newCompiler(config)
	if err != nil {
		return nil, err
	}
	for i, name := range outputs {
		if slices.Contains(config.LastRows, name) {
			c.lastRows[g] = append(c.lastRows[g], i)
		}
	}
	var branch *branch
	err = c.guarded(func() (err error) {
		branch = c.takeBranch(g, feeds)
		plan, err = c.compileMain(g, feeds)
		return err
	})
	if err != nil {
		c.settings.free()
		return nil, err
	}
	c.settings.store.Publish(c.made, c.settings.held, c.settings.account)
	for i, name := range outputs {
		plan.outputs[i].name = name
	}
	for i, f := range feeds {
		plan.outputs[f.output].grows = f.grows
		feeds[i].device = plan.slots[plan.outputs[f.output].slot].device
	}
	if branch != nil {
		plan.branch, plan.inputs[branch.input].unused = branch, false
	}
	plan.feeds, plan.report = feeds, c.rewriter.Report
	plan.grows, plan.evictsSteps = plan.mayGrow(), plan.packedBytes() > cachedWeights
	return plan, nil
}

func (c *compiler) compileMain(g *graph.Graph, feeds []feed) (*program, error) {
	c.useRules(c.rules())
	plan, err := c.compile(g, feeds)
	if err != nil {
		return nil, c.atNode(err)
	}
	if c.first == nil { // a later plan may need only some of the nodes
		c.faults = append(c.faults, c.unmatchedPlaces()...)
	}
	if c.faults != nil {
		return nil, errors.Join(c.faults...)
	}
	return plan, plan.openAccount(c.Budget, c.weightBytes())
}

// compile takes a graph or a body through the passes. An error ends them. The fault
// of a single node is added to c.faults instead, so that the user sees them all at once.
func (c *compiler) compile(g *graph.Graph, feeds []feed) (plan *program, err error) {
	if plan, ok := c.plans[g]; ok {
		return plan, nil
	}
	if err := c.optimize(g, feeds); err != nil {
		return nil, err
	}
	if err := rowwise.KeepLast(g, c.lastRows[g]); err != nil {
		return nil, err
	}
	c.place(g)
	if err := c.lower(g); err != nil {
		return nil, err
	}
	c.plans[g], err = c.selectKernels(g)
	return c.plans[g], err
}

// optimize folds, merges and fuses, as suits every backend.
func (c *compiler) optimize(g *graph.Graph, feeds []feed) error {
	if c.NoRewrites {
		return nil
	}
	c.used.credit(g)
	rounding.MarkBodies(g)
	c.rewriter.Optimize(g)
	c.growInPlace(g, feeds)
	return c.Context.Err()
}

// lower applies each backend's rules to the nodes that are placed on it.
func (c *compiler) lower(g *graph.Graph) error {
	if c.NoRewrites {
		return nil
	}
	c.rewriter.Lower(g)
	c.evict(nil)
	return c.Context.Err()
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

func (c *Config) resolve(op operator.Operator, in, out []operator.Info, backends []string) ([]registrar.Choice, error) {
	return c.Registrar.Resolve(registrar.Query{Op: op, In: in, Out: out, Backends: backends, Exact: c.Exact})
}
