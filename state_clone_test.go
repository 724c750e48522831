package tenon_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/tensor"
)

// branch is a state and the tokens that it has read.
type branch struct {
	state  *tenon.State
	tokens []int64
}

func (b *branch) read(t *testing.T, masked bool, tokens ...int64) {
	b.tokens = slices.Concat(b.tokens, tokens)
	in := tenon.Values{"tokens": tensor.Of(tokens, 1, len(tokens))}
	if masked {
		in["mask"] = tensor.Of(slices.Repeat([]int64{1}, len(b.tokens)), 1, len(b.tokens))
	}
	if _, err := b.state.Run(t.Context(), in); err != nil {
		t.Error(err)
	}
}

func TestBranchesEqualStatesThatReadTheirTokensAfresh(t *testing.T) {
	for masked, file := range map[bool][]byte{false: decoderModel(), true: groupedModel(16)} {
		model := openModel(t, file, tenon.Feedback(cacheFeedback))
		random, branches := rand.New(rand.NewPCG(1, 2)), []*branch{{state: model.NewState()}}
		for step := range 150 {
			at := random.IntN(len(branches))
			var err error
			switch b := branches[at]; random.IntN(6) {
			case 0, 1:
				clone := &branch{tokens: b.tokens}
				clone.state, err = b.state.Clone()
				branches = append(branches, clone)
			case 2:
				b.tokens = b.tokens[:random.IntN(len(b.tokens)+1)]
				err = b.state.Truncate(len(b.tokens))
			case 3:
				b.tokens = nil
				b.state.Reset()
			}
			if err != nil {
				t.Fatal(err)
			}
			if len(branches) > 4 {
				branches[at].state.Close()
				branches = slices.Delete(branches, at, at+1)
			}
			var group sync.WaitGroup
			for _, b := range branches {
				if token := random.Int64N(16); token < 8 {
					group.Go(func() { b.read(t, masked, token) })
				}
			}
			group.Wait()
			for _, b := range slices.DeleteFunc(slices.Clone(branches), func(b *branch) bool { return len(b.tokens) == 0 }) {
				afresh := branch{state: model.NewState()}
				afresh.read(t, masked, b.tokens...)
				for name, want := range afresh.state.Values() {
					if diff := testkit.Diff(b.state.Values()[name], want, 1e-6); diff != "" {
						t.Fatalf("step %d, %s: %s", step, name, diff)
					}
				}
				afresh.state.Close()
			}
		}
		for _, b := range branches {
			b.state.Close()
		}
		if left := model.Usage().States; left != 0 {
			t.Errorf("closed states hold %d bytes", left)
		}
	}
}

func TestCloneAndTruncateCopyNoCache(t *testing.T) {
	model := openModel(t, decoderModel(), tenon.Feedback(cacheFeedback))
	defer model.Close()
	b := branch{state: model.NewState()}
	b.read(t, false, make([]int64, 2000)...)
	b.read(t, false, 1)
	held := model.Usage().States
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	clone, err := b.state.Clone()
	if err := errors.Join(err, b.state.Truncate(2000)); err != nil {
		t.Fatal(err)
	}
	if both := model.Usage().States; both != held {
		t.Errorf("the state holds %d bytes, and with its clone %d", held, both)
	}
	clone.Close()
	b.read(t, false, 2)
	runtime.ReadMemStats(&after)
	if made := int64(after.TotalAlloc - before.TotalAlloc); made > held/8 {
		t.Errorf("%d bytes were allocated beside a cache of %d", made, held)
	}
	for _, length := range []int{-1, 2002} {
		if err := b.state.Truncate(length); err == nil {
			t.Errorf("2001 positions were truncated to %d", length)
		}
	}
	if _, err := clone.Clone(); !errors.Is(err, tenon.ErrClosed) {
		t.Errorf("a closed state gave %v", err)
	}
}

func TestAStateThatIsNoCacheIsClonedButNotTruncated(t *testing.T) {
	file, gpu := accumulator(t)
	for _, options := range [][]tenon.Option{nil, {tenon.With(gpu)}} {
		model := openModel(t, file, append(options, tenon.Feedback(map[string]string{"total": "before"}))...)
		add := func(state *tenon.State) {
			if _, err := state.Run(t.Context(), tenon.Values{"x": tensor.Vector[float32](1, 2)}); err != nil {
				t.Fatal(err)
			}
		}
		state := model.NewState()
		add(state)
		clone, err := state.Clone()
		if err != nil {
			t.Fatal(err)
		}
		add(clone)
		add(clone)
		add(state)
		if err := state.Truncate(0); err == nil {
			t.Error("a sum was truncated")
		}
		expectValue(t, state.Values()["before"], tensor.Vector[float32](2, 4))
		expectValue(t, clone.Values()["before"], tensor.Vector[float32](3, 6))
		model.Close()
	}
}
