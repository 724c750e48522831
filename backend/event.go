package backend

import (
	"context"
	"time"

	"github.com/tenon/tenon/operator"
)

// Event describes a step that has run.
type Event struct {
	Node, Operator, Kernel string
	Backend                string
	Fallback               bool // the step is a cast for the sake of a kernel
	In, Out                []operator.Info
	Depth                  int // the number of If, Loop and Scan steps around it, whose times include its own
	Start                  time.Time
	Duration               time.Duration
	Operations             float64 // multiplications and additions, by the operator's estimate
	Bytes                  int     // of the inputs and outputs
	// Context is the one that the run was given, so it has the caller's trace.
	Context context.Context
}
