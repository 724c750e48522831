package results

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/tensor"
)

// Stack joins the outputs of several runs along their first axis. One that has no such axis must be the same in all.
type Stack map[string]*pile

type pile struct {
	first tensor.Value
	rows  []tensor.Value // nil if the output has none
}

// Add takes the first count rows of a run of size rows, and keeps out.
func (s Stack) Add(out tenon.Values, count, size int) error {
	for name, value := range out {
		if s[name] == nil {
			s[name] = &pile{first: value}
		}
		p := s[name]
		if RowsIn(p.first) != size && valuediff.Compare(value, p.first, valuediff.Exactly) == nil {
			continue
		}
		if RowsIn(p.first) != size || !isAlike(value, p.first) {
			return fmt.Errorf("output %q is %v, which cannot be joined to the first row's %v; use --format json, or name=file to give the table as one tensor", name, value, p.first)
		}
		for i := range count {
			p.rows = append(p.rows, RowOf(value, i))
		}
	}
	return nil
}

func isAlike(a, b tensor.Value) bool {
	if t, ok := a.(*tensor.Tensor); ok {
		return slices.Equal(t.Dims(), b.(*tensor.Tensor).Dims())
	}
	return RowsIn(a) == RowsIn(b)
}

// Values returns the joined outputs.
func (s Stack) Values() tenon.Values {
	out := tenon.Values{}
	for name, p := range s {
		switch sequence, isSequence := p.first.(tensor.Sequence); {
		case p.rows == nil:
			out[name] = p.first
		case isSequence:
			out[name] = tensor.Sequence{DType: sequence.DType, Items: p.rows}
		default:
			parts := lists.Map(p.rows, func(row tensor.Value) *tensor.Tensor { return row.(*tensor.Tensor) })
			out[name] = batch.Join(parts, slices.Concat([]int{len(parts)}, parts[0].Dims()))
		}
	}
	return out
}
