package attention

import (
	"fmt"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// cacheWriter copies the past only if the present does not already lie on it.
type cacheWriter struct {
	backend.In3[operator.WriteCache, backend.Any, backend.Any, int64, backend.Any]
}

func (cacheWriter) Bind(op operator.WriteCache, n *backend.Node) (backend.Step, error) {
	const inPast, inFresh, inPositions, inLength = 0, 1, 2, 3
	fresh, present := layoutOf(n.In[inFresh], op.Heads), layoutOf(n.Out[0], 0)
	runs := fresh.batches * fresh.heads // of the past, each of which starts a longer one of the present
	sequence := 2
	if op.Appends {
		present, runs, sequence = sequenceFirst(n.Out[0]), 1, 0
		n.AnyLength(inPast, 0)
		n.AnyContents(inLength)
	}
	element := n.Out[0].DType.Size()
	return func(f *backend.Frame) error {
		past, from, to := backend.In[byte](f, inPast), backend.In[byte](f, inFresh), backend.Out[byte](f, 0)
		positions := backend.In[int64](f, inPositions)
		length := f.OutDims(0)[sequence]
		for _, at := range positions {
			if at < 0 || at > int64(length-fresh.length) {
				return fmt.Errorf("%d rows from position %d do not fit a cache of %d", fresh.length, at, length)
			}
		}
		for run := range runs {
			kept, room := len(past)/runs, len(to)/runs
			if kept > 0 && &past[run*kept] != &to[run*room] {
				copy(to[run*room:], past[run*kept:][:kept])
			}
			clear(to[run*room:][kept:room])
		}
		for batch, at := range positions {
			for head := range fresh.heads {
				for i := range fresh.length {
					row := from[fresh.start(batch, head, i)*element:][:fresh.size*element]
					copy(to[present.start(batch, head, int(at)+i)*element:], row)
				}
			}
		}
		return nil
	}, nil
}
