package tensor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Value is what a model takes and gives: a [*Tensor], a [Sequence], a [Map] or an [Optional].
type Value interface {
	// String describes the value's type and size, but not its contents.
	String() string
	clone() Value
}

// Sequence is a list of values of one type.
type Sequence struct {
	// DType is the dtype of the items if they are tensors, which an empty list cannot show.
	DType DType
	Items []Value
}

// Map pairs keys with values, as two vectors of one length.
type Map struct{ Keys, Values *Tensor }

// Optional holds a value, or nil.
type Optional struct{ Value Value }

// Foreign is embedded by a [Value] whose contents are elsewhere, such as a tensor on a device.
type Foreign struct{}

// Key admits the types that a map's keys may have.
type Key interface{ Integer | string }

// Clone returns a copy that shares no memory with v, or v itself if it is [Foreign].
func Clone(v Value) Value {
	if v == nil {
		return nil
	}
	if copied := v.clone(); copied != nil {
		return copied
	}
	return v
}

func (Foreign) clone() Value { return nil }

func (t *Tensor) clone() Value  { return t.Clone() }
func (m Map) clone() Value      { return Map{m.Keys.Clone(), m.Values.Clone()} }
func (o Optional) clone() Value { return Optional{Clone(o.Value)} }

func (s Sequence) clone() Value {
	s.Items = slices.Clone(s.Items)
	for i, item := range s.Items {
		s.Items[i] = Clone(item)
	}
	return s
}

func show(v Value) string {
	if v == nil {
		return "nil"
	}
	return v.String()
}

// String gives the length and the kind of item, such as "sequence of 3 float32 tensors".
func (s Sequence) String() string {
	kind := "value"
	if s.DType != Undefined {
		kind = s.DType.String() + " tensor"
	}
	if len(s.Items) > 0 {
		switch first := s.Items[0].(type) {
		case *Tensor:
			if first != nil {
				kind = first.dtype.String() + " tensor"
			}
		case Map:
			kind = "map"
		}
	}
	if len(s.Items) != 1 {
		kind += "s"
	}
	return fmt.Sprintf("sequence of %d %s", len(s.Items), kind)
}

// String gives the dtypes and the length, such as "map[int64]float32 of 3".
func (m Map) String() string {
	if m.Keys == nil || m.Values == nil {
		return "empty map"
	}
	return fmt.Sprintf("map[%v]%v of %d", m.Keys.dtype, m.Values.dtype, m.Keys.len)
}

// String describes what o holds, such as "optional float32[2]".
func (o Optional) String() string {
	if o.Value == nil {
		return "empty optional"
	}
	return "optional " + o.Value.String()
}

// NewMap copies a Go map, with its keys in ascending order.
func NewMap[K Key, V Elem](m map[K]V) Map {
	keys := slices.SortedFunc(maps.Keys(m), cmp.Compare[K])
	values := make([]V, len(keys))
	for i, k := range keys {
		values[i] = m[k]
	}
	return Map{Vector(keys...), Vector(values...)}
}

// MapOf copies v, which must be a [Map] from K to V, into a Go map.
func MapOf[K Key, V Elem](v Value) (map[K]V, error) {
	m, ok := v.(Map)
	if !ok {
		return nil, fmt.Errorf("got %s, want a map[%v]%v", show(v), DTypeOf[K](), DTypeOf[V]())
	}
	keys, err := Data[K](m.Keys)
	if err != nil {
		return nil, fmt.Errorf("keys: %w", err)
	}
	values, err := Data[V](m.Values)
	if err != nil {
		return nil, fmt.Errorf("values: %w", err)
	}
	if len(keys) != len(values) {
		return nil, fmt.Errorf("the map has %d keys but %d values", len(keys), len(values))
	}
	out := make(map[K]V, len(keys))
	for i, k := range keys {
		out[k] = values[i]
	}
	return out, nil
}

// MapsOf copies a [Sequence] of maps from K to V, such as a classifier's
// probabilities for each row, into Go maps.
func MapsOf[K Key, V Elem](v Value) ([]map[K]V, error) {
	s, ok := v.(Sequence)
	if !ok {
		return nil, fmt.Errorf("got %s, want a sequence of map[%v]%v", show(v), DTypeOf[K](), DTypeOf[V]())
	}
	out := make([]map[K]V, len(s.Items))
	for i, item := range s.Items {
		var err error
		out[i], err = MapOf[K, V](item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	return out, nil
}
