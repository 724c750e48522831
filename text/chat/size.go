package chat

import (
	"fmt"
	"strings"

	"github.com/ardanlabs/jinja"
)

// itemBytes is about what an item of a list takes, and more than a number does in print.
const itemBytes = 32

// ownBytes returns the memory of a value, without that of its items.
func ownBytes(v jinja.Value) float64 {
	switch {
	case v.IsString():
		return float64(len(v.AsString()))
	case v.IsList():
		return itemBytes * float64(1+v.AsList().Len())
	case v.IsDict():
		return 3 * itemBytes * float64(4+v.AsDict().Len())
	}
	return 0
}

// extent is how large some values are in print. An item counts each time that it is reached, so a few small
// lists can be vast, and one that holds itself is endless. Measuring stops at the bound. Floats cannot overflow.
type extent struct {
	bytes, items float64
	depth        int
	longest      float64 // string
}

func extentOf(values ...jinja.Value) (e extent) {
	for _, v := range values {
		e.add(v, 0)
	}
	return e
}

func (e *extent) add(v jinja.Value, depth int) {
	e.depth = max(e.depth, depth)
	switch {
	case depth > maxDepth:
		e.bytes += maxBytes + 1
	case v.IsString():
		e.bytes += ownBytes(v)
		e.longest = max(e.longest, ownBytes(v))
	case v.IsList():
		for _, item := range v.AsList().Items {
			if !e.addItem("", item, depth) {
				return
			}
		}
	case v.IsDict():
		for key, item := range v.AsDict().Data {
			if !e.addItem(key, item, depth) {
				return
			}
		}
	case v.IsCallable():
		e.bytes += float64(len(v.AsCallable().Name))
	default:
		e.bytes += itemBytes
	}
}

func (e *extent) addItem(key string, item jinja.Value, depth int) (within bool) {
	e.items++
	e.bytes += itemBytes + float64(len(key))
	e.add(item, depth+1)
	return e.bytes <= maxBytes
}

// widths adds up the values as numbers.
func widths(values []jinja.Value) (sum float64) {
	for _, v := range values {
		sum += max(0, float64(toInt(v)))
	}
	return sum
}

// toInt reads a number as the engine does.
func toInt(v jinja.Value) (n int64) {
	switch {
	case v.IsInt():
		return v.AsInt()
	case v.IsFloat():
		return int64(v.AsFloat())
	case v.IsString():
		_, _ = fmt.Sscanf(v.AsString(), "%d", &n) // what is no number is 0
	}
	return n
}

// cost returns a bound, up to a small factor, on the bytes that an operation reads or makes. It says whether
// they outlast it in other ways than as its result.
func cost(operation string, first jinja.Value, positional, rest []jinja.Value) (bytes float64, kept bool) {
	others := extentOf(rest...)
	name, isMethod := strings.CutPrefix(operation, ".")
	switch {
	case isMethod && first.IsDict():
		called, _ := first.AsDict().Get(name) // which an error would print
		return others.bytes + extentOf(called).bytes, name == "update"
	case isMethod && !first.IsString():
		return others.bytes, false
	}
	switch name {
	case "[]", "[:]", "is", "length", "count", "first", "last", "default", "d":
		return others.bytes, false
	case "for":
		if !first.IsString() {
			return ownBytes(first), !first.IsList()
		}
	}
	x := extentOf(first)
	bytes = x.bytes + others.bytes
	switch name {
	case "*":
		if first.IsString() {
			return x.bytes * widths(rest), false
		}
	case "replace":
		return bytes + occurrences(first, x, positional)*others.bytes, false
	case "split":
		return bytes + occurrences(first, x, positional)*itemBytes, false
	case "indent":
		return bytes + occurrences(first, x, []jinja.Value{jinja.NewString("\n")})*(itemBytes+widths(rest)), false
	case "for", "list", "wordcount", "fromjson", "from_json":
		if first.IsString() {
			return bytes * itemBytes, true
		}
	case "join", "select", "reject", "selectattr", "rejectattr", "map":
		return bytes + ownBytes(first)/itemBytes*others.bytes, false
	case "tojson":
		return bytes + widths(rest) + 2*x.items*(others.longest+float64(x.depth)*widths(rest)), false
	case "sort", "min", "max":
		return bytes + ownBytes(first)/itemBytes*x.longest, false
	case "trim", "strip", "lstrip", "rstrip":
		return bytes + x.bytes*others.bytes/256, false // each character is looked for among those to strip
	}
	return bytes, false
}

// occurrences bounds how often the first argument is found in a value's text.
func occurrences(v jinja.Value, x extent, args []jinja.Value) float64 {
	if v.IsString() && len(args) > 0 && args[0].IsString() {
		return float64(strings.Count(v.AsString(), args[0].AsString()) + 1)
	}
	return x.bytes + 1
}
