// Package backendtest checks whatever an extension registers, and its device, in one call:
//
//	func TestBackend(t *testing.T) { backendtest.Run(t, mine.Extension(), backendtest.Options{}) }
//
// Each kernel runs alone on the cases of its operator, which have small and awkward dims, in
// its own dtypes. Its results are compared with the CPU's in float64, or with a case's own
// answers. Inputs are fed and constant, and outputs are poisoned first. Forward kernels also get
// whole numbers, zeros, a large offset, outliers, NaN and infinities. Cases and small models
// then run with the extension's rewrites, which reaches the kernels of its own operators.
//
// On a device, work must touch only the spans that it declares. The driver is checked
// for copies at offsets, their order, running out of memory, and recording.
package backendtest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Options says what to check. The zero value checks everything.
type Options struct {
	// Cases are added to the built-in ones. An operator of one's own needs some, unless only rewrites make it.
	Cases []Case
	// Operators, unless nil, names the only ones whose kernels are checked. Models and the device are then left out.
	Operators []string
	// Excused names operators whose kernels [Run] may leave unchecked without failing.
	Excused []string
	// Tolerance bounds an element's error, relative to its size plus the root mean square of those of a like size, by the
	// least precise dtype of a case. The defaults are 1e-9 for float64, 1e-4 for float32, 4e-3 for float16 and 3e-2 for bfloat16.
	Tolerance map[tensor.DType]float64
}

// Case is one application of an operator. Its floats are cast to each kernel's dtypes.
type Case struct {
	Name string
	Op   operator.Operator
	In   []*tensor.Tensor // nil for an absent input
	// Want has the outputs, nil for one that is not wanted. Without it, the CPU's results are the answers.
	Want []*tensor.Tensor

	drawn []int // the inputs of a built-in case that may hold any numbers
}

// ErrUnchecked is wrapped by the error of a kernel that no case reached, or that declined all.
var ErrUnchecked = errors.New("unchecked")

// Result is what was found of one kernel, of the rewrites, or of one part of the device contract.
type Result struct {
	Subject  string // such as `Add(float32, float32) float32 "add"` or "device: copies at offsets"
	Operator string // of a kernel
	Runs     int    // that were compared with an answer
	Err      error  // the first fault
}

// T is the part of a [testing.TB] that [Run] uses, so that a program can call [Check] without linking package testing.
type T interface {
	Helper()
	Context() context.Context
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
}

// Run calls [Check], and fails the test for each fault.
func Run(t T, extension tenon.Extension, options Options) {
	t.Helper()
	runs, results := 0, Check(t.Context(), extension, options)
	for _, r := range results {
		runs += r.Runs
		switch {
		case r.Err == nil:
		case errors.Is(r.Err, ErrUnchecked) && slices.Contains(options.Excused, r.Operator):
			t.Logf("%s: %v", r.Subject, r.Err)
		default:
			t.Errorf("%s: %v", r.Subject, r.Err)
		}
	}
	t.Logf("%d runs, of %d kernels and parts of the contract", runs, len(results))
}

// Check checks an extension. Nothing else may use its device meanwhile.
// If the device's memory fails, no kernel is tried on it.
func Check(ctx context.Context, extension tenon.Extension, options Options) (results []Result) {
	c, err := newChecker(ctx, extension, options)
	if err != nil {
		return []Result{{Subject: "the extension", Err: err}}
	}
	whole := options.Operators == nil
	if extension.Device != nil && whole {
		for _, m := range memoryChecks {
			results = append(results, Result{Subject: "device: " + m.name, Runs: 1, Err: safely(func() error { return m.check(extension.Device) })})
		}
		if slices.ContainsFunc(results, func(r Result) bool { return r.Err != nil }) {
			return results
		}
	}
	for _, k := range c.subjects {
		c.checkAlone(k)
	}
	rewrites := c.checkRewritten(whole)
	for _, k := range c.subjects {
		results = append(results, k.result())
	}
	if rewrites.Runs > 0 || rewrites.Err != nil {
		results = append(results, rewrites)
	}
	if extension.Device != nil && whole && len(c.launching) > 0 {
		results = append(results, c.checkReplay())
	}
	if err := ctx.Err(); err != nil {
		return []Result{{Subject: "the extension", Err: err}}
	}
	return results
}

// safely turns a driver's panic into an error.
func safely(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}
