package chat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ardanlabs/jinja"
)

// The bounds on a template, and on one rendering of it.
const (
	maxSource = 1 << 20
	maxBytes  = 16 << 20
	maxRange  = 100_000 // as in Jinja's sandbox
	maxDepth  = 64
	maxTime   = 2 * time.Second
)

// meter is what an instrumented template calls, and fails a rendering that passes a bound.
type meter struct {
	ctx            context.Context
	deadline       time.Time
	written, depth int
}

func newMeter(ctx context.Context) *meter { return &meter{ctx: ctx, deadline: time.Now().Add(maxTime)} }

func (m *meter) define(values map[string]jinja.Value) {
	for name, observe := range map[string]func(jinja.Value) int{
		"__write": m.write,
		"__keep":  sizeOf,
		"__nest":  m.nest,
	} {
		values[name] = jinja.NewCallable(name, func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
			if len(args) != 1 {
				return jinja.None(), fmt.Errorf("a tag has %d expressions, want one", len(args))
			}
			return args[0], m.check(observe(args[0]))
		})
	}
	values["range"] = jinja.NewCallable("range", boundedRange)
}

func (m *meter) write(v jinja.Value) int {
	m.written += sizeOf(v)
	return m.written
}

func (m *meter) nest(by jinja.Value) int {
	m.depth += int(by.AsInt())
	return 0
}

func (m *meter) check(bytes int) error {
	switch {
	case bytes > maxBytes:
		return fmt.Errorf("it makes more than %d bytes", maxBytes)
	case m.depth > maxDepth:
		return fmt.Errorf("its macros nest more than %d deep", maxDepth)
	case time.Now().After(m.deadline):
		return fmt.Errorf("it runs for more than %v", maxTime)
	}
	return m.ctx.Err()
}

// sizeOf does not look into a list's items, so that assigning the messages costs no walk over them.
func sizeOf(v jinja.Value) int {
	const itemBytes = 24
	switch {
	case v.IsString():
		return len(v.AsString())
	case v.IsList():
		return itemBytes * v.AsList().Len()
	}
	return 1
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
