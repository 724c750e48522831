package link

import (
	"slices"

	"github.com/tenon/tenon/tensor"
)

// Backing stands for an array of items that sequences share, each as a prefix. It fills the
// array's free places, which shows that they are free, and that the array is no caller's.
type Backing struct {
	tensor.Foreign
	Bytes int64 // of all the items in the array

	// The run's account has Counted bytes for the array, for as long as it has Holders.
	Counted int64
	Holders int
}

func (*Backing) String() string { return "a free place" }

// BackingOf returns nil unless v is a sequence whose items are from [Append].
func BackingOf(v tensor.Value) *Backing {
	s, _ := v.(tensor.Sequence)
	return backingOf(s.Items)
}

func backingOf(items []tensor.Value) *Backing {
	if len(items) == cap(items) {
		return nil
	}
	b, _ := items[:cap(items)][cap(items)-1].(*Backing)
	return b
}

// Append returns items and one more, and leaves every other sequence as it is. A series of appends takes linear time.
func Append(items []tensor.Value, item tensor.Value) []tensor.Value {
	b, at := backingOf(items), len(items)
	if b == nil || at+1 == cap(items) || items[:at+1][at] != tensor.Value(b) {
		b = &Backing{Bytes: ValueBytes(tensor.Sequence{Items: slices.Clip(items)})}
		array := slices.Repeat([]tensor.Value{b}, at+at/2+4)
		items = array[:copy(array, items)]
	}
	b.Bytes += itemBytes + ValueBytes(item)
	return append(items, item)
}
