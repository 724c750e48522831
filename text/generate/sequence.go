package generate

import (
	"context"

	"github.com/tenon/tenon"
)

// sequence is a KV cache, and the tokens that are in it.
type sequence struct {
	network *network
	state   *tenon.State // nil if the graph has no cache
	tokens  []int64
	out     tenon.Values
}

func (n *network) newSequence() *sequence {
	s := &sequence{network: n}
	if len(n.feedback) > 0 {
		s.state = n.model.NewState()
	}
	return s
}

func (s *sequence) close() {
	if s.state != nil {
		_ = s.state.Close() // it can only report the closing of a model that a holder has replaced
	}
}

// step runs those of the tokens that are not in the cache, of which there must be one or more, and returns the logits
// for the token after them. They are valid until the next step. A step that fails can be tried again.
func (s *sequence) step(ctx context.Context, tokens []int64) ([]float32, error) {
	n := s.network
	if s.out == nil {
		s.out = tenon.Values{}
	}
	if s.state == nil {
		in, err := n.inputs(tokens, 0)
		if err != nil {
			return nil, err
		}
		if err := n.model.RunInto(ctx, in, s.out); err != nil {
			return nil, err
		}
	}
	for s.state != nil && len(s.tokens) < len(tokens) {
		past, size := len(s.tokens), n.pieceTokens
		if n.merged && past > 0 {
			size = 1 // the branch with a past may have been traced for one token, and so have no causal mask
		}
		piece := tokens[past:min(past+size, len(tokens))]
		in, err := n.inputs(piece, past)
		if err != nil {
			return nil, err
		}
		if err := s.state.RunInto(ctx, in, s.out); err != nil {
			return nil, err
		}
		s.tokens = append(s.tokens, piece...)
	}
	return n.lastLogits(ctx, s.out)
}
