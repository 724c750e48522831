package operator

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/tensor"
)

// Broadcast returns the shape that NumPy's rules give to the shapes together.
func Broadcast(shapes ...tensor.Shape) (tensor.Shape, error) {
	rank := 0
	for _, s := range shapes {
		rank = max(rank, len(s))
	}
	out := slices.Repeat(tensor.Shape{tensor.Fixed(1)}, rank)
	for _, s := range shapes {
		for i, d := range s {
			at := &out[rank-len(s)+i]
			_, atFixed := at.Int()
			_, fixed := d.Int()
			switch {
			case d.Is(1) || d.Same(*at):
			case at.Is(1) || fixed && !atFixed:
				*at = d
			case fixed:
				return nil, fmt.Errorf("shapes %v do not broadcast: %v meets %v", shapes, *at, d)
			case !atFixed && isCapped(*at, d):
				*at = d
			case !atFixed && !isCapped(d, *at):
				*at = tensor.Unknown() // either may turn out to be 1
			}
		}
	}
	return out, nil
}

// ErrWidens marks the error of an operator whose operand would, by broadcasting, make a dim of 1 larger.
var ErrWidens = errors.New("an operand widens the result")

type wideningError struct{ error }

func (wideningError) Is(target error) bool { return target == ErrWidens }

// misfit returns err, which says that v does not fit shape, marked with [ErrWidens] if the two do broadcast.
func misfit(v Info, shape tensor.Shape, err error) error {
	if _, clash := Broadcast(v.Shape, shape); clash == nil {
		return wideningError{err}
	}
	return err
}

// isCapped reports whether part is the smaller of whole and a positive number, as
// when a table of positions is sliced to a length. The two then broadcast to whole.
func isCapped(part, whole tensor.Dim) bool {
	const vast = 1 << 30
	limit, ok := part.Eval(func(string) (int, bool) { return vast, true })
	return ok && limit >= 1 && part.Same(whole.Min(tensor.Fixed(limit)))
}

// Differ reports whether a and b are numbers that are not equal. Infer refuses
// only what is certain to be wrong, since it runs again once all dims are numbers.
func Differ(a, b tensor.Dim) bool {
	m, aFixed := a.Int()
	n, bFixed := b.Int()
	return aFixed && bFixed && m != n
}

// MayEqual reports whether two shapes can turn out to be the same.
func MayEqual(s, t tensor.Shape) bool {
	return slices.EqualFunc(s, t, func(a, b tensor.Dim) bool { return !Differ(a, b) })
}

func mayHaveDims(v Info, dims ...tensor.Dim) bool { return MayEqual(v.Shape, dims) }
