package schema

import (
	"slices"
	"sort"
)

// maxReadings bounds the work for a schema whose alternatives overlap at every depth. Any that are left can still be finished.
const maxReadings = 1024

// State is a place in a text. It is a value that is never changed, so any number of bytes may be tried from it.
type State struct{ readings []frame }

// frame is one reading of the text: a place in a value, and where to go on when that ends.
type frame struct {
	node   *node
	parent *frame
	phase  phase
	spaced bool  // a space may come next
	index  int   // of a property, or of the first literal that fits
	count  int64 // of characters, items, digits, or the bytes of a key or a literal
	scalar
}

type phase uint8

const (
	atStart phase = iota
	opened
	afterComma
	inKey
	beforeColon
	beforeValue
	afterValue
	inString
	inEscape
	inHex
	inCharacter
	afterSign
	inWhole
	afterPoint
	inFraction
)

// Start returns the state before the first byte.
func (s *Schema) Start() State {
	return State{[]frame{{node: s.root, phase: beforeValue, spaced: true}}}
}

// Next returns the state after a byte. It takes the memory of spare, which may be the zero State, and must not be used again.
func (s State) Next(b byte, spare State) State {
	next := spare.readings[:0]
	for i := range s.readings {
		next = s.readings[i].advance(b, next)
		if len(next) >= maxReadings {
			break
		}
	}
	return State{next}
}

// After returns the state after a text.
func (s State) After(text []byte) State {
	for _, b := range text {
		s = s.Next(b, State{})
	}
	return s
}

// Alive reports whether the text so far is the start of a valid one.
func (s State) Alive() bool { return len(s.readings) > 0 }

// Valid reports whether the text may end here.
func (s State) Valid() bool {
	return slices.ContainsFunc(s.readings, func(f frame) bool { return f.isEnd() || f.isEndOfNumber() && f.parent.isEnd() })
}

// Finished reports whether the text must end here.
func (s State) Finished() bool {
	return s.Alive() && !slices.ContainsFunc(s.readings, func(f frame) bool { return !f.isEnd() })
}

func (f *frame) isEnd() bool { return f.node.kind == document && f.phase == afterValue }

// at returns the frame in another phase.
func (f frame) at(p phase) frame {
	f.phase = p
	f.spaced = p == afterComma || p == beforeValue
	return f
}

// advance appends the readings that follow from this one by a byte.
func (f frame) advance(b byte, out []frame) []frame {
	if f.spaced && b == ' ' {
		f.spaced = false
		return append(out, f)
	}
	if f.phase == beforeValue {
		value := f.node.item
		if f.node.kind == record {
			value = f.node.properties[f.index].value
			f.index++
		}
		return begin(value, f.at(afterValue), b, out)
	}
	switch f.node.kind {
	case literal:
		return f.inLiteral(b, out)
	case text:
		return f.inText(b, out)
	case number, integer:
		return f.inNumber(b, out)
	case array:
		return f.inArray(b, out)
	case record, dictionary:
		return f.inObject(b, out)
	default:
		return out
	}
}

// begin reads the first byte of a value, after which the text goes on from then.
func begin(value *node, then frame, b byte, out []frame) []frame {
	if value.kind != union {
		return frame{node: value, parent: &then}.advance(b, out)
	}
	for _, option := range value.options {
		out = frame{node: option, parent: &then}.advance(b, out)
	}
	return out
}

func (f frame) inLiteral(b byte, out []frame) []frame {
	literals := f.node.literals[f.index:]
	prefix := literals[0][:f.count] + string([]byte{b})
	fits := func(i int) bool {
		return i < len(literals) && len(literals[i]) >= len(prefix) && literals[i][:len(prefix)] == prefix
	}
	first := sort.SearchStrings(literals, prefix)
	if fits(first) && len(literals[first]) == len(prefix) {
		out = append(out, *f.parent)
		first++
	}
	if !fits(first) {
		return out
	}
	f.index += first
	f.count++
	return append(out, f)
}

func (f frame) inArray(b byte, out []frame) []frame {
	switch room := f.count < f.node.most; {
	case f.phase == atStart && b == '[':
		return append(out, f.at(opened))
	case f.phase == atStart:
	case b == ']' && f.count >= f.node.least:
		return append(out, *f.parent)
	case f.phase == opened && room:
		f.count++
		return begin(f.node.item, f.at(afterValue), b, out)
	case b == ',' && room:
		f.count++
		return append(out, f.at(beforeValue))
	}
	return out
}

func (f frame) inObject(b byte, out []frame) []frame {
	rest := f.node.properties[f.index:]
	switch {
	case f.phase == atStart && b == '{':
		return append(out, f.at(opened))
	case f.phase == inKey && b == rest[0].key[f.count]:
		f.count++
		if int(f.count) == len(rest[0].key) {
			f = f.at(beforeValue)
		}
		return append(out, f)
	case f.phase == beforeColon && b == ':':
		return append(out, f.at(beforeValue))
	case f.phase == afterValue && b == ',' && (f.node.kind == dictionary || len(rest) > 0):
		return append(out, f.at(afterComma))
	case (f.phase == opened || f.phase == afterValue) && b == '}' && !slices.ContainsFunc(rest, func(p property) bool { return p.required }):
		return append(out, *f.parent)
	case (f.phase == opened || f.phase == afterComma) && b == '"':
		return f.beginKey(out)
	}
	return out
}

// beginKey follows each property that may be next: those up to the first that is required.
func (f frame) beginKey(out []frame) []frame {
	if f.node.kind == dictionary {
		return begin(anyString, f.at(beforeColon), '"', out)
	}
	f.count = 1
	for ; f.index < len(f.node.properties); f.index++ {
		out = append(out, f.at(inKey))
		if f.node.properties[f.index].required {
			break
		}
	}
	return out
}
