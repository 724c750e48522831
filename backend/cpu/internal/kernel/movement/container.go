package movement

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

func containerKernels() []backend.Kernel {
	return slices.Concat(
		giving(sequenceEmpty), untyped("items", bindSequenceConstruct), giving(sequenceInsert), giving(sequenceErase),
		giving(sequenceAt), giving(splitToSequence), giving(concatFromSequence),
		giving(optional), giving(optionalGetElement),
		backend.Func[func()]("items", sequenceLength), backend.Func[func()]("items", optionalHasElement),
	)
}

// giving makes a kernel of a function that returns the output.
func giving[Op operator.Operator](result func(op Op, f *backend.Frame) (tensor.Value, error)) []backend.Kernel {
	return backend.Func[func()]("items", func(op Op, f *backend.Frame) error {
		v, err := result(op, f)
		if err == nil {
			f.SetValue(0, v)
		}
		return err
	})
}

// kept returns input i in a form that outlives the step.
func kept(f *backend.Frame, i int) tensor.Value {
	v := f.Value(i)
	if t, ok := v.(*tensor.Tensor); ok {
		return t.Clone()
	}
	return v
}

func sequenceIn(f *backend.Frame) tensor.Sequence {
	s, _ := f.Value(0).(tensor.Sequence)
	return s
}

// position returns input i, or fallback if it is absent, as a place from 0 to last in a sequence of the given length.
func position(f *backend.Frame, i, fallback, length, last int) (int, error) {
	at := fallback
	if t, ok := f.Value(i).(*tensor.Tensor); ok {
		at = t.Ints()[0]
	}
	if at < -length || at > last {
		return 0, fmt.Errorf("position %d is outside a sequence of %d items", at, length)
	}
	return fromStart(int64(at), length), nil
}

func sequenceEmpty(op operator.SequenceEmpty, _ *backend.Frame) (tensor.Value, error) {
	return tensor.Sequence{DType: op.DType}, nil
}

func bindSequenceConstruct(_ operator.SequenceConstruct, n *backend.Node) (backend.Step, error) {
	dtype, count := n.In[0].DType, len(n.In)
	return func(f *backend.Frame) error {
		items := make([]tensor.Value, count)
		for i := range items {
			items[i] = kept(f, i)
		}
		f.SetValue(0, tensor.Sequence{DType: dtype, Items: items})
		return nil
	}, nil
}

func sequenceInsert(_ operator.SequenceInsert, f *backend.Frame) (tensor.Value, error) {
	s := sequenceIn(f)
	at, err := position(f, 2, len(s.Items), len(s.Items), len(s.Items))
	if err != nil {
		return nil, err
	}
	if at == len(s.Items) {
		return f.Append(0, kept(f, 1)), nil
	}
	s.Items = slices.Insert(s.Items, at, kept(f, 1))
	return s, nil
}

func sequenceErase(_ operator.SequenceErase, f *backend.Frame) (tensor.Value, error) {
	s := sequenceIn(f)
	at, err := position(f, 1, -1, len(s.Items), len(s.Items)-1)
	if err != nil {
		return nil, err
	}
	s.Items = slices.Concat(s.Items[:at], s.Items[at+1:])
	return s, nil
}

func sequenceAt(_ operator.SequenceAt, f *backend.Frame) (tensor.Value, error) {
	items := sequenceIn(f).Items
	at, err := position(f, 1, 0, len(items), len(items)-1)
	if err != nil {
		return nil, err
	}
	return items[at], nil
}

func sequenceLength(_ operator.SequenceLength, f *backend.Frame) error {
	backend.Out[int64](f, 0)[0] = int64(len(sequenceIn(f).Items))
	return nil
}

func splitToSequence(op operator.SplitToSequence, f *backend.Frame) (tensor.Value, error) {
	x := f.Value(0).(*tensor.Tensor)
	given, _ := f.Value(1).(*tensor.Tensor)
	at := (op.Axis + x.Rank()) % x.Rank()
	rows, size, inner := operator.Constant(x).Around(at)
	sizes, err := partSizes(f, size, given)
	s, e, from := tensor.Sequence{DType: x.DType()}, elementOf(x.DType()), 0
	pacer := pace.Of(f)
	s.Items = slices.Grow(s.Items, len(sizes))
	for _, length := range sizes {
		pacer.Spend(200 + rows*length*inner)
		dims := slices.Clone(x.Dims())
		dims[at] = length
		if given == nil && !op.KeepAxis {
			dims = slices.Delete(dims, at, at+1)
		}
		part, width := tensor.New(x.DType(), dims...), length*inner
		if part.Len() > 0 {
			e.block(memoryOf(part), 0, memoryOf(x), from, axis{rows, width, size * inner}, axis{width, 1, 1})
		}
		s.Items, from = append(s.Items, part), from+width
	}
	return s, err
}

func partSizes(f *backend.Frame, whole int, given *tensor.Tensor) ([]int, error) {
	const bytesOfAnItem = 160 // without its elements
	if given == nil {
		given = tensor.Scalar[int64](1)
	}
	sizes, left := given.Ints(), whole
	if given.Rank() == 0 && sizes[0] > 0 {
		each := sizes[0]
		if err := f.CheckMemory("the sequence", min(int64(whole/each), 1<<50)*bytesOfAnItem); err != nil {
			return nil, err
		}
		sizes = slices.Repeat(sizes, whole/each)
		if whole%each > 0 {
			sizes = append(sizes, whole%each)
		}
		return sizes, nil
	}
	for _, size := range sizes {
		left -= size
		if size < 0 || left < 0 {
			left = -1
			break
		}
	}
	if left != 0 {
		return nil, fmt.Errorf("the sizes are %v, want positive ones that make up %d", sizes, whole)
	}
	return sizes, nil
}

func concatFromSequence(op operator.ConcatFromSequence, f *backend.Frame) (tensor.Value, error) {
	items := sequenceIn(f).Items
	if len(items) == 0 {
		return nil, errors.New("the sequence is empty, want a tensor or more")
	}
	parts, newAxis := make([]operator.Info, len(items)), operator.Constant(tensor.Vector(int64(op.Axis)))
	pacer := pace.Of(f)
	for i, item := range items {
		pacer.Spend(200)
		t := item.(*tensor.Tensor)
		parts[i] = operator.Tensor(t.DType(), tensor.ShapeOf(t.Dims()...)...)
		if op.NewAxis {
			raised, err := operator.Unsqueeze{}.Infer([]operator.Info{parts[i], newAxis})
			if err != nil {
				return nil, err
			}
			parts[i] = raised[0]
		}
	}
	joined, err := operator.Concat{Axis: op.Axis}.Infer(parts)
	if err != nil {
		return nil, err
	}
	y, e, to := tensor.New(joined[0].DType, joined[0].Dims()...), elementOf(joined[0].DType), 0
	rows, size, inner := joined[0].Around(op.Axis)
	for _, item := range items {
		if part := item.(*tensor.Tensor); part.Len() > 0 && y.Err() == nil {
			pacer.Spend(50 + part.Len())
			width := part.Len() / rows
			e.block(memoryOf(y), to, memoryOf(part), 0, axis{rows, size * inner, width}, axis{width, 1, 1})
			to += width
		}
	}
	return y, y.Err()
}

func optional(_ operator.Optional, f *backend.Frame) (tensor.Value, error) {
	return tensor.Optional{Value: kept(f, 0)}, nil
}

// content returns what an optional holds, which may be nil, or any other value as it is.
func content(v tensor.Value) tensor.Value {
	if o, ok := v.(tensor.Optional); ok {
		return o.Value
	}
	return v
}

func optionalHasElement(_ operator.OptionalHasElement, f *backend.Frame) error {
	backend.Out[bool](f, 0)[0] = content(f.Value(0)) != nil
	return nil
}

func optionalGetElement(_ operator.OptionalGetElement, f *backend.Frame) (tensor.Value, error) {
	if v := content(kept(f, 0)); v != nil {
		return v, nil
	}
	return nil, errors.New("the optional is empty, want a value in it")
}
