package backend

import (
	"slices"

	"github.com/tenon/tenon/tensor"
)

// Backing stands for an array of items that sequences share, each as a prefix. It fills the
// array's free places, which shows that they are free, and that the array is no caller's.
type Backing struct {
	tensor.Foreign
	bytes int64 // of all the items in the array

	// The run's account has Counted bytes for the array, for as long as it has Holders.
	Counted int64
	Holders int
}

// String implements [tensor.Value].
func (*Backing) String() string { return "a free place" }

// Backing returns nil unless c holds a sequence from [Frame.Append].
func (c *Cell) Backing() *Backing {
	s, _ := c.Value.(tensor.Sequence)
	return backingOf(s.Items)
}

func backingOf(items []tensor.Value) *Backing {
	if len(items) == cap(items) {
		return nil
	}
	b, _ := items[:cap(items)][cap(items)-1].(*Backing)
	return b
}

// Append returns the sequence that is input i with one more item, and leaves every other sequence as it is.
// A series of appends takes linear time and memory.
func (f *Frame) Append(i int, item tensor.Value) tensor.Sequence {
	s, _ := f.cell(f.state.In, i).Value.(tensor.Sequence)
	b, at := backingOf(s.Items), len(s.Items)
	if b == nil || at+1 == cap(s.Items) || s.Items[:at+1][at] != tensor.Value(b) {
		b = &Backing{bytes: valueBytes(tensor.Sequence{Items: slices.Clip(s.Items)})}
		array := slices.Repeat([]tensor.Value{b}, at+at/2+4)
		copy(array, s.Items)
		s.Items = array[:at]
	}
	b.bytes += itemBytes + valueBytes(item)
	s.Items = append(s.Items, item)
	return s
}
