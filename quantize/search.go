package quantize

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// ToleranceError says that no model with any layer in the wanted dtype was found within [Options.MaxError].
type ToleranceError struct {
	MaxError float64
	Least    float64 // the least error that one had
}

func (e *ToleranceError) Error() string {
	return fmt.Sprintf("the error cannot be kept to %.3g: it is %.3g with only the least sensitive layer quantised", e.MaxError, e.Least)
}

// trial is a format for each layer, and the largest [Distance] of an output that they lead to.
type trial struct {
	formats  []format
	distance float64
}

func (q *quantizer) try(ctx context.Context, formats []format) (trial, error) {
	t := trial{formats: formats}
	if len(q.Samples) == 0 {
		return t, nil
	}
	g, err := q.build(ctx, formats)
	if err != nil {
		return t, err
	}
	outputs, err := q.run(ctx, g)
	for i, got := range outputs {
		t.distance = max(t.distance, Distance(got, q.reference[i]))
	}
	return t, err
}

// choose returns the narrowest formats, or else those in which the most sensitive layers are wider, so that MaxError holds.
func (q *quantizer) choose(ctx context.Context, narrowest []format) (trial, error) {
	best, err := q.try(ctx, narrowest)
	if err != nil || q.MaxError == 0 || best.distance <= q.MaxError {
		return best, err
	}
	var candidates []int
	wider := make([]format, len(narrowest))
	for i, f := range narrowest {
		wider[i] = q.layers[i].wider(f)
		if f.changes() {
			candidates = append(candidates, i)
		}
	}
	done, total := 0, len(candidates)+bits.Len(uint(len(candidates)))+2
	if q.Progress != nil {
		defer q.Progress(total, total)
	}
	// with tries the narrowest formats for some layers, and wide ones for the rest.
	with := func(wide []format, narrow ...int) (trial, error) {
		if q.Progress != nil {
			q.Progress(done, total)
			done++
		}
		formats := slices.Clone(wide)
		for _, i := range narrow {
			formats[i] = narrowest[i]
		}
		return q.try(ctx, formats)
	}

	// A layer's sensitivity is the error that it causes alone.
	float := make([]format, len(narrowest))
	alone := make([]trial, len(narrowest))
	for _, i := range candidates {
		alone[i], err = with(float, i)
		if err != nil {
			return best, err
		}
	}
	slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(alone[a].distance, alone[b].distance) })
	if least := alone[candidates[0]].distance; least > q.MaxError {
		return best, &ToleranceError{q.MaxError, least}
	}
	// The wider formats serve if their own error leaves most of the allowance to the narrow layers.
	best, err = with(wider, candidates[0])
	if best.distance > q.MaxError*math.Sqrt(0.5) {
		best, wider = alone[candidates[0]], float
	}
	// Bisect for the most layers that may be narrow. The error need not grow with each, but the result has been measured.
	for holds, fails := 1, len(candidates); err == nil && fails-holds > 1; {
		count := (holds + fails) / 2
		var t trial
		t, err = with(wider, candidates[:count]...)
		if t.distance <= q.MaxError {
			best, holds = t, count
		} else {
			fails = count
		}
	}
	return best, err
}
