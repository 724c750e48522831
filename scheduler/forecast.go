package scheduler

import (
	"bytes"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/pool"
)

// lookahead is how many runs are bound ahead, side by side, since binding one may take longer than the device takes to do one.
const lookahead = 3

// forecast binds a state's next runs while the device does the present one. A decoder's dims
// are new at every token, and binding them takes the host about as long as the token takes a GPU.
type forecast struct {
	dims, change []int   // of the last run's inputs, end to end, and since the run before
	guesses      []guess // for the next runs, in order
}

// guess is a binding that has been started ahead of its run.
type guess struct {
	key  []byte
	done chan struct{}
}

// await returns when these dims are not being bound, or the run is cancelled.
func (f *forecast) await(key []byte, cancelled <-chan struct{}) {
	if len(f.guesses) > 0 && bytes.Equal(f.guesses[0].key, key) {
		select {
		case <-f.guesses[0].done:
		case <-cancelled:
		}
	}
}

// follow notes a run's dims, and reports whether they have changed twice in a row in the same way.
func (f *forecast) follow(in []backend.Cell) bool {
	at, steady, moves := 0, true, false
	for i := range in {
		for _, d := range in[i].Dims {
			if at == len(f.dims) {
				f.dims, f.change = append(f.dims, 0), append(f.change, 0)
			}
			change := d - f.dims[at]
			steady, moves = steady && change == f.change[at] && change >= 0, moves || change != 0
			f.dims[at], f.change[at] = d, change
			at++
		}
	}
	return steady && moves
}

// after returns inputs like these, without elements, whose dims have changed so many more times.
func (f *forecast) after(runs int, in []backend.Cell) []backend.Cell {
	later, dims := make([]backend.Cell, len(in)), slices.Clone(f.dims)
	for i, change := range f.change {
		dims[i] += runs * change
	}
	for i := range in {
		rank := len(in[i].Dims)
		later[i] = backend.Cell{DType: in[i].DType, Dims: dims[:rank], Value: in[i].Value}
		dims = dims[rank:]
	}
	return later
}

// bindAhead starts to bind the dims that the run's state is likely to bring next.
func (r *runner) bindAhead(in []backend.Cell) {
	f, p, earlier := &r.kept.forecast, r.plan, r.binding
	if !f.follow(in) || earlier.routes == nil {
		f.guesses = nil
		return
	}
	// The first guess was for this run, and the others still hold.
	if len(f.guesses) > 0 {
		f.guesses = slices.Delete(f.guesses, 0, 1)
	}
	for len(f.guesses) < lookahead {
		later := f.after(len(f.guesses)+1, in)
		g := guess{key: r.appendKeys(nil, later), done: make(chan struct{})}
		f.guesses = append(f.guesses, g)
		p.guessing.Go(func() {
			defer close(g.done)
			p.bindGuess(g.key, later, earlier)
		})
	}
}

// bindGuess drops any failure. A run that does bring these dims binds them again, and reports it.
func (p *program) bindGuess(key []byte, in []backend.Cell, earlier *binding) {
	defer func() { _ = recover() }()
	if p.bindings.has(key) {
		return
	}
	if b, err := p.checkAndBind(key, in, earlier, new(pool.Team), 0); err == nil {
		p.bindings.add(b, len(p.steps), false)
	}
}
