package chat

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
)

// The bounds on a template, and on one rendering of it.
const (
	maxSource = 256 << 10
	maxBytes  = 16 << 20  // of the text, and of any value
	maxMade   = 256 << 20 // of all values, whether they are kept or not
	maxRange  = 100_000   // as in Jinja's sandbox
	maxDepth  = 64
	maxTime   = 2 * time.Second
)

var errTooLarge = fmt.Errorf("it makes more than %d bytes", maxBytes)

// meter is what an instrumented template calls, and fails a rendering before it passes a bound.
//
// Each operation is written as __end(__begin(name, a, b) + __operand(0)). So the meter sees all the
// operands at once, after the last has been computed, and can refuse before the engine acts on them.
type meter struct {
	ctx           context.Context
	deadline      time.Time
	written, made float64
	begun         []string // the operations that have not ended, of which only calls have others inside
	operands      []jinja.Value
	named         map[string]jinja.Value
}

// addMeter defines the functions that a template calls, for one rendering.
func addMeter(ctx context.Context, values map[string]jinja.Value) {
	m := &meter{ctx: ctx, deadline: time.Now().Add(maxTime)}
	for name, f := range map[string]func(jinja.Value) (jinja.Value, error){
		"__operand":   m.operand,
		"__end":       m.end,
		"__write":     m.write,
		"__attribute": attribute,
		"__new":       func(v jinja.Value) (jinja.Value, error) { return v, m.charge(ownBytes(v)) },
		"__tick":      func(v jinja.Value) (jinja.Value, error) { return v, m.charge(0) },
	} {
		values[name] = jinja.NewCallable(name, func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) { return f(args[0]) })
	}
	values["__begin"] = jinja.NewCallable("__begin", m.begin)
	values["__format"] = jinja.NewCallable("format", format)
	values["range"] = jinja.NewCallable("range", boundedRange)
}

func (m *meter) begin(args []jinja.Value, named map[string]jinja.Value) (jinja.Value, error) {
	operation, first := args[0].AsString(), args[1]
	m.operands, m.named = args[2:], named
	m.begun = append(m.begun, operation)
	if len(m.begun) > maxDepth {
		return first, fmt.Errorf("its macros nest more than %d deep", maxDepth)
	}
	switch operation {
	case "map":
		if len(m.operands) > 0 { // which the engine would ignore
			return first, errors.New(`map is given a filter, want only "attribute="`)
		}
	case "string", "trim", "upper", "lower", "title", "capitalize":
		first = asPythonPrints(first)
	case "~":
		first = asPythonPrints(first)
		for i, operand := range m.operands {
			m.operands[i] = asPythonPrints(operand)
		}
	}
	bytes, kept := cost(operation, first, m.operands, slices.AppendSeq(slices.Clip(m.operands), maps.Values(named)))
	if bytes > maxBytes {
		return first, errTooLarge
	}
	if operation == "[:]" { // the engine walks all the way to a bound
		reach := int64(ownBytes(first)) + 1
		for i, bound := range m.operands {
			m.operands[i] = jinja.NewInt(max(-reach, min(toInt(bound), reach)))
		}
	}
	if !kept {
		bytes = 0
	}
	return first, m.charge(bytes)
}

// asPythonPrints spells out the values that the engine prints otherwise: None as nothing, and 1.0 as 1.
func asPythonPrints(v jinja.Value) jinja.Value {
	switch {
	case v.IsNone():
		return jinja.NewString("None")
	case !v.IsFloat():
		return v
	}
	x := v.AsFloat()
	if size := math.Abs(x); size != 0 && !(1e-4 <= size && size < 1e16) {
		return jinja.NewString(strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(x, 'e', -1, 64), "+")))
	}
	text := strconv.FormatFloat(x, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return jinja.NewString(text)
}

func (m *meter) operand(key jinja.Value) (jinja.Value, error) {
	if key.IsString() {
		return m.named[key.AsString()], nil
	}
	return m.operands[key.AsInt()], nil
}

func (m *meter) end(result jinja.Value) (jinja.Value, error) {
	operation := m.begun[len(m.begun)-1]
	m.begun = m.begun[:len(m.begun)-1]
	switch {
	case operation == "for" || operation == "[]": // it was there before
		return result, nil
	case ownBytes(result) > maxBytes:
		return result, errTooLarge
	}
	return result, m.charge(ownBytes(result))
}

func (m *meter) write(text jinja.Value) (jinja.Value, error) {
	m.written += ownBytes(text)
	if m.written > maxBytes {
		return text, errTooLarge
	}
	return text, m.charge(0)
}

// charge counts some bytes, and a few more for what the engine keeps of any step, such as a variable.
func (m *meter) charge(bytes float64) error {
	m.made += bytes + itemBytes
	switch {
	case m.made > maxMade:
		return fmt.Errorf("its values take more than %d bytes in all", maxMade)
	case time.Now().After(m.deadline):
		return fmt.Errorf("it runs for more than %v", maxTime)
	}
	return m.ctx.Err()
}

// attribute keeps a method from being called apart from its value, which the meter would then not see.
func attribute(v jinja.Value) (jinja.Value, error) {
	if !v.IsCallable() || !strings.HasPrefix(v.AsCallable().Name, "str.") && !strings.HasPrefix(v.AsCallable().Name, "dict.") {
		return v, nil
	}
	name := v.AsCallable().Name
	return jinja.NewCallable(name, func([]jinja.Value, map[string]jinja.Value) (jinja.Value, error) {
		return jinja.None(), fmt.Errorf("%s is called apart from its value, want it called where it is named", name)
	}), nil
}

var fieldPattern = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)

// format is str.format for arguments that are strings. The engine's own would fill the fields that an argument spells.
func format(args []jinja.Value, named map[string]jinja.Value) (jinja.Value, error) {
	var out strings.Builder
	rest, next := args[0].AsString(), 0
	for span := fieldPattern.FindStringIndex(rest); span != nil; span = fieldPattern.FindStringIndex(rest) {
		field := rest[span[0]:span[1]]
		name := field[1 : len(field)-1]
		value, found := named[name]
		if field == "{}" {
			name = strconv.Itoa(next)
			next++
		}
		if at, err := strconv.Atoi(name); err == nil && 0 <= at && at < len(args)-1 {
			value, found = args[1+at], true
		}
		if field == "{{" || field == "}}" {
			value, found = jinja.NewString(field[:1]), true
		}
		if !found {
			return value, fmt.Errorf("a format has the field %.20q, want the name or the position of an argument", field)
		}
		out.WriteString(rest[:span[0]])
		out.WriteString(value.AsString())
		rest = rest[span[1]:]
		if out.Len() > maxBytes {
			return value, errTooLarge
		}
	}
	return jinja.NewString(out.String() + rest), nil
}

func boundedRange(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	bounds := [3]int64{0, 0, 1} // start, stop and step
	if len(args) == 1 {
		args = []jinja.Value{jinja.NewInt(0), args[0]}
	}
	for i, arg := range args {
		if i >= len(bounds) || !arg.IsInt() {
			return jinja.None(), errors.New("range wants one to three whole numbers")
		}
		bounds[i] = arg.AsInt()
	}
	start, stop, step := bounds[0], bounds[1], bounds[2]
	if step == 0 {
		return jinja.None(), errors.New("the step of a range is 0")
	}
	var items []jinja.Value
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		if len(items) == maxRange {
			return jinja.None(), fmt.Errorf("a range has more than %d items", maxRange)
		}
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
}
