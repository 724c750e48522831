package operator

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// If runs its first body if its condition holds, and else its second. Here as in [Loop] and [Scan], the
// node holds the bodies, and a body's inputs are its own, followed by all of the node's captured values.
//
// Inputs: condition, captured (repeated). Outputs: results (repeated).
type If struct {
	onContainers
	Results []Info // what is known of the outputs, whichever body runs
}

// Signature implements [Operator].
func (If) Signature() Signature { return "condition:bool captured:V?... -> results:W..." }

// Infer implements [Operator].
func (op If) Infer(in []Info) ([]Info, error) { return op.Results, oneElement("condition", in[0]) }

// Loop runs its body until the count of trips is reached or the body says to stop.
// The body takes the trip's number, the condition and the carried values. It
// gives the condition, the carried values, and tensors that the loop stacks.
//
// Inputs: trips (optional), condition (optional), carriedThenCaptured (repeated). Outputs: results (repeated).
type Loop struct {
	onContainers
	Carried int
	Results []Info
}

// Signature implements [Operator].
func (Loop) Signature() Signature {
	return "trips:int64? condition:bool? carriedThenCaptured:V?... -> results:W..."
}

// Infer implements [Operator].
func (op Loop) Infer(in []Info) ([]Info, error) {
	if err := oneElement("count of trips", in[0]); err != nil {
		return nil, err
	}
	return op.Results, oneElement("condition", in[1])
}

// Scan runs its body on each slice of its scanned inputs along their first axis.
// The body takes the carried values and the slices. It gives the carried
// values, and tensors that the scan stacks along a new first axis.
//
// Inputs: carriedScannedCaptured (repeated). Outputs: results (repeated).
type Scan struct {
	onContainers
	Carried, Scanned int
	// ReverseIn and ReverseOut, unless empty, say which scanned inputs and stacked outputs run backwards.
	ReverseIn, ReverseOut []bool
	Results               []Info
}

// Signature implements [Operator].
func (Scan) Signature() Signature { return "carriedScannedCaptured:V... -> results:W..." }

// Infer implements [Operator].
func (op Scan) Infer(in []Info) ([]Info, error) {
	if op.Scanned < 1 || op.Carried < 0 || op.Carried+op.Scanned > len(in) {
		return nil, fmt.Errorf("it scans %d of %d inputs, want 1 or more and no more than it has", op.Scanned, len(in))
	}
	first := in[op.Carried]
	for _, v := range in[op.Carried:][:op.Scanned] {
		if v.Kind != KindTensor || v.Rank() == 0 {
			return nil, fmt.Errorf("a scanned input is %v, want a tensor with an axis", v)
		}
		if v.Ranked() && first.Ranked() && Differ(v.Shape[0], first.Shape[0]) {
			return nil, fmt.Errorf("the scanned inputs are %v and %v, want one length", first, v)
		}
	}
	return op.Results, nil
}

func oneElement(name string, v Info) error {
	if v.Present() && v.Kind != KindTensor || Differ(v.Shape.Size(), tensor.Fixed(1)) {
		return fmt.Errorf("the %s is %v, want one element", name, v)
	}
	return nil
}
