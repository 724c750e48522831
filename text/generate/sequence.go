package generate

import (
	"context"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

// sequence is a KV cache, and the tokens that are in it.
type sequence struct {
	network *network
	state   *tenon.State // nil if the graph has no cache
	tokens  []int64
	seat    seat

	// These are reused from run to run.
	inputs  *inputs
	out     tenon.Values
	widener caster // of the logits
}

func (n *network) newSequence() *sequence {
	if len(n.feedback) == 0 {
		return n.sequenceOf(nil, nil)
	}
	return n.sequenceOf(n.model.NewState(), nil)
}

func (n *network) sequenceOf(state *tenon.State, tokens []int64) *sequence {
	return &sequence{network: n, state: state, tokens: tokens, seat: seat{wake: make(chan struct{}, 1)}}
}

// rest lets go of all but the cache.
func (s *sequence) rest() {
	s.network.passes.leave(&s.seat)
	s.inputs, s.out, s.seat.turn, s.widener = nil, nil, tenon.Turn{}, caster{}
}

func (s *sequence) close() {
	s.rest()
	if s.state != nil {
		_ = s.state.Close() // it can only report the closing of a model that a holder has replaced
	}
}

// step runs a piece of those tokens that are not in the cache, of which there must be one or more.
// It reports whether that was the last. A step that fails can be tried again.
func (s *sequence) step(ctx context.Context, tokens []int64) (done bool, err error) {
	n, past := s.network, len(s.tokens)
	if s.inputs == nil {
		s.inputs, s.out = n.newInputs(), tenon.Values{}
	}
	piece := tokens[past:]
	switch {
	case s.state == nil:
	case n.merged && past > 0:
		piece = piece[:1] // the branch with a past may have been traced for one token, and so have no causal mask
	default:
		piece = piece[:min(len(piece), n.pieceTokens)]
	}
	in, err := s.inputs.of(ctx, piece, past)
	switch {
	case err != nil:
	case s.state == nil:
		return true, n.model.RunInto(ctx, in, s.out)
	case len(piece) > 1: // arithmetic bounds it
		err = s.state.RunInto(ctx, in, s.out)
	default:
		s.seat.turn = tenon.Turn{State: s.state, In: in, Out: s.out}
		err = n.passes.run(ctx, &s.seat)
	}
	if err != nil {
		return false, err
	}
	s.tokens = append(s.tokens, piece...)
	return len(s.tokens) == len(tokens), nil
}

// logits returns those for the token after the last step's. They are valid until the next.
func (s *sequence) logits() ([]float32, error) {
	t, ok := s.out[logitsName].(*tensor.Tensor)
	if !ok || t.Len() == 0 || t.Len() != t.Dims()[t.Rank()-1] {
		return nil, errNoRow
	}
	t, err := s.widener.as(tensor.Float32, t)
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](t)
}
