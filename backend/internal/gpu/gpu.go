package gpu

import (
	"encoding/binary"
	"math"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/rewrite"
)

// Kernels returns the kernels for a target, in order of preference. It builds no program.
func Kernels(target Target) []backend.Kernel { return backend.Forward(relu{target: target}) }

// Rules returns the rewrites that the kernels want.
func Rules() []rewrite.Rule { return nil }

type relu struct {
	backend.In1[operator.Relu, float32, float32]
	target Target
}

func (k relu) Bind(_ operator.Relu, n *backend.Node) (backend.Step, error) {
	count, group := n.Out[0].Len(), reluProgram.Group
	if count > math.MaxInt32-group {
		return nil, backend.Decline("too many elements for 32-bit indices")
	}
	function, err := k.target.Function(reluProgram, "relu")
	if err != nil {
		return nil, err
	}
	task := &Task{function, (count + group - 1) / group, group, binary.NativeEndian.AppendUint32(nil, uint32(count))}
	n.InPlace(0, 0)
	return func(f *backend.Frame) error {
		return f.Launch(backend.Work{Task: task, Reads: []backend.Span{f.InSpan(0)}, Writes: []backend.Span{f.OutSpan(0)}})
	}, nil
}
