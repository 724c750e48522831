// Package scheduler turns a graph into plans, and runs a plan's steps in sequence.
//
//	config, err := tenon.Configure()
//	s, err := scheduler.New(g, config)
//	defer s.Close()
//	out, err := s.Eval(ctx, given, "logits", "layer3/relu")
//
// [Scheduler.Eval] computes any values and overrides any. [Scheduler.Plan] gives a [Plan] for one such
// [Request], whose runs allocate nothing. The plans of a scheduler share their packed weights.
//
// Work happens at three times. Compiling is a row of passes: optimise, place, lower, and select kernels,
// which pack their weights. The first run with new input dims binds the plan: it infers dims, computes what
// depends on them alone, prepares each step and lays out one arena by the lifetimes of values. Every run after
// that is a flat loop. A step that reads a value whose dims depend on data is bound when it is reached.
package scheduler

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler/internal/account"
)

// ErrClosed is the error of a run after Close.
var ErrClosed = errors.New("the model is closed")

// Request says what a plan computes.
type Request struct {
	// Outputs are any values of the main graph. If it is nil, they are those of the main plan, the fed ones too.
	Outputs []string
	// Overrides are weights or inner values that become inputs.
	Overrides []string
	// Feedback names, by output, the input that it becomes in the next run of a [State].
	// A pair of names with one * in each stands for every output that matches.
	Feedback map[string]string
}

// Scheduler is a model and its plans. Any number of goroutines may use it at once.
type Scheduler struct {
	config Config
	source onnx.Source // gives the model as it was when it was opened
	model  *onnx.Model // without its graph
	files  map[string]fs.FileInfo
	main   *Plan

	inputs, outputs []string // the model's names, which each Eval looks through

	mutex     sync.RWMutex // Eval and Plan hold it for reading
	closed    bool
	compiling chan struct{} // a compilation holds a whole copy of the model, so they take turns
	requests  requests
	feedback  map[string]string // that of the configuration, with patterns expanded

	listing  sync.Mutex
	programs map[*program]bool // all that are open
	plans    map[*Plan]bool    // those of [Scheduler.Plan]
}

// New is [Open] for a graph, which it leaves as it is. Its inputs and outputs have the names that [onnx.ModelOf] gives them.
func New(g *graph.Graph, config Config) (*Scheduler, error) { return Open(onnx.Graph(g), config) }

// Open reads a model and compiles its main plan. It keeps no hold on files, though a later plan may need them again.
func Open(source onnx.Source, config Config) (*Scheduler, error) {
	s := &Scheduler{config: config, compiling: make(chan struct{}, 1), plans: map[*Plan]bool{}}
	s.config.Context = nil
	var first *program
	err := Load(source, config, func(d *Draft) (err error) {
		first, s.model, err = d.compile()
		if err != nil {
			return err
		}
		s.feedback, err = expandFeedback(config.Feedback, onnx.Names(s.model.Outputs))
		if err != nil {
			return err
		}
		var held int64
		s.source, held = d.Contents.Keep(first.assumed() != 0)
		first.account.Add(limits.Usage{Weights: held})
		s.files = d.Contents.Files()
		return nil
	})
	if err != nil {
		first.close()
		return nil, err
	}
	s.model.Outputs = slices.DeleteFunc(s.model.Outputs, func(output onnx.Port) bool {
		_, fed := s.feedback[output.Name]
		return fed
	})
	s.inputs, s.outputs = onnx.Names(s.model.Inputs), onnx.Names(s.model.Outputs)
	s.programs = map[*program]bool{first: true}
	s.main = s.newPlan(first, s.config)
	return s, nil
}

// Main returns the plan that the configuration asked for. It has the weights that the others share, so closing it closes the scheduler.
func (s *Scheduler) Main() *Plan { return s.main }

// Plan compiles a further plan, which lasts until it or the scheduler is closed. It stops early if ctx ends.
func (s *Scheduler) Plan(ctx context.Context, r Request) (*Plan, error) {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.closed {
		return nil, ErrClosed
	}
	config := s.configFor(r)
	compiled, err := s.compile(ctx, config)
	if err != nil {
		return nil, err
	}
	plan := s.newPlan(compiled, config)
	s.listing.Lock()
	defer s.listing.Unlock()
	s.plans[plan] = true
	return plan, nil
}

func (s *Scheduler) configFor(r Request) Config {
	config := s.config
	if r.Outputs != nil {
		config.Import.Outputs = slices.Clone(r.Outputs)
	}
	config.Import.Overrides = slices.Concat(config.Import.Overrides, r.Overrides)
	config.Feedback = maps.Clone(r.Feedback)
	config.RowWise = false
	return config
}

// compile makes a program that shares the main one's weights. It stays until [Scheduler.discard].
func (s *Scheduler) compile(ctx context.Context, config Config) (*program, error) {
	select {
	case s.compiling <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { <-s.compiling }()
	config.Context, config.first = ctx, s.main.program
	var compiled *program
	err := Load(s.source, config, func(d *Draft) (err error) {
		compiled, _, err = d.compile()
		return err
	})
	if err != nil {
		compiled.close()
		return nil, err
	}
	s.listing.Lock()
	defer s.listing.Unlock()
	s.programs[compiled] = true
	return compiled, nil
}

func (s *Scheduler) discard(p *program) {
	p.close()
	s.listing.Lock()
	defer s.listing.Unlock()
	delete(s.programs, p)
}

// Close waits for the runs in flight, and closes every plan.
func (s *Scheduler) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	s.requests.trim(0)
	s.listing.Lock()
	plans := slices.Collect(maps.Keys(s.plans))
	s.listing.Unlock()
	for _, plan := range plans {
		plan.Close()
	}
	s.main.close()
	s.source, s.config = onnx.Source{}, Config{}
}

// Usage returns the host memory that all the plans hold.
func (s *Scheduler) Usage() (total limits.Usage) {
	s.listing.Lock()
	defer s.listing.Unlock()
	for p := range s.programs {
		total = account.Sum(total, p.account.Usage())
	}
	return total
}

// Inputs returns the inputs in the file's order, without the weights that some files list among them.
func (s *Scheduler) Inputs() []onnx.Port { return clonePorts(s.model.Inputs) }

// Outputs returns those of the main plan that are not fed back.
func (s *Scheduler) Outputs() []onnx.Port { return clonePorts(s.model.Outputs) }

func clonePorts(ports []onnx.Port) []onnx.Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].Type = cloneType(ports[i].Type)
	}
	return ports
}

func cloneType(info operator.Info) operator.Info {
	info.Shape = slices.Clone(info.Shape)
	if info.Elem != nil {
		info.Elem = new(cloneType(*info.Elem))
	}
	return info
}

// Metadata returns what the file says of itself.
func (s *Scheduler) Metadata() onnx.Metadata {
	metadata := s.model.Metadata
	metadata.Opsets, metadata.Properties = maps.Clone(metadata.Opsets), maps.Clone(metadata.Properties)
	return metadata
}

// Files is [onnx.Contents.Files] as it was when the model was opened.
func (s *Scheduler) Files() map[string]fs.FileInfo { return maps.Clone(s.files) }
