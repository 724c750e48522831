package pace_test

import (
	"context"
	"slices"
	"testing"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
)

func TestSpansCoverEachItemOnce(t *testing.T) {
	for _, c := range []struct {
		count, nanoseconds int
		ends               []int
	}{{0, 1, nil}, {7, 1, []int{7}}, {7, 50_000, []int{3, 6, 7}}, {2, 1 << 30, []int{1, 2}}} {
		pacer, ends := pace.Of(nil), []int{0}
		for lo, hi := range pacer.Spans(c.count, c.nanoseconds) {
			if lo != ends[len(ends)-1] {
				t.Errorf("%+v: a span starts at %d after %v", c, lo, ends)
			}
			ends = append(ends, hi)
		}
		if !slices.Equal(ends[1:], c.ends) {
			t.Errorf("%+v: got %v", c, ends[1:])
		}
	}
}

func TestAPacerLeavesACancelledStep(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f, state := backend.NewFrame()
	state.Team.Done = ctx.Done()
	pacer, done := pace.Of(f), 0
	defer func() {
		if cause := recover(); cause == nil || done != 299 {
			t.Errorf("it ended after %d items with %v, want 299 and a panic", done, cause)
		}
	}()
	for ; done < 1000; done++ {
		pacer.Spend(1000)
		if done == 250 {
			cancel()
		}
	}
}
