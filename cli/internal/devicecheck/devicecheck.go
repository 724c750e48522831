// Package devicecheck compares a backend with the CPU on the machine at hand.
package devicecheck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/operator"
)

// Tally counts the kernels and cases that were compared.
type Tally struct {
	Agree, Differ, Unchecked int
	Kernels                  int // that ran a case and agree
}

// report prints each finding at once, so that what precedes a crash in a driver is not lost.
type report struct {
	Tally
	w io.Writer
}

// Check writes a report on an extension's kernels for some operators, or for all if they are nil.
func Check(ctx context.Context, w io.Writer, e tenon.Extension, operators []string) (Tally, error) {
	r, start := &report{w: w}, time.Now()
	fmt.Fprintln(w, "\nEach kernel on small and awkward cases:")
	r.checkKernels(ctx, e, operators)
	fmt.Fprintln(w, "\nLarge cases:")
	for _, c := range largeCases {
		if ctx.Err() == nil && (operators == nil || slices.Contains(operators, operator.Name(c.op))) {
			r.checkLarge(ctx, e, c)
		}
	}
	if err := ctx.Err(); err != nil {
		return r.Tally, err
	}
	fmt.Fprintf(w, "\n%s: %d agree with the CPU, %d differ, %d are unchecked; it took %v\n",
		e.Name(), r.Agree, r.Differ, r.Unchecked, time.Since(start).Round(time.Second))
	return r.Tally, nil
}

func (r *report) checkKernels(ctx context.Context, e tenon.Extension, operators []string) {
	runs := 0
	for _, result := range backendtest.Check(ctx, e, backendtest.Options{Operators: operators}) {
		runs += result.Runs
		switch {
		case ctx.Err() != nil:
		case result.Err == nil:
			r.Agree++
			if result.Operator != "" {
				r.Kernels++
			}
		default:
			r.add(result.Subject, result.Err)
		}
	}
	fmt.Fprintf(r.w, "  ok    %d kernels and parts of the contract, in %d runs\n", r.Agree, runs)
}

func (r *report) add(subject string, err error) {
	switch {
	case err == nil:
		r.Agree++
		fmt.Fprintf(r.w, "  ok    %s\n", subject)
	case errors.Is(err, backendtest.ErrUnchecked):
		r.Unchecked++
		fmt.Fprintf(r.w, "  -     %s: %v\n", subject, err)
	default:
		r.Differ++
		fmt.Fprintf(r.w, "  FAIL  %s: %v\n", subject, err)
	}
}
