package profile

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/backend"
)

// run has two unnamed Adds, and between them a Loop that adds twice.
func run(first time.Duration) []backend.Event {
	return []backend.Event{
		{Operator: "Add", Duration: first, Operations: 1},
		{Operator: "Add", Depth: 1, Duration: 20, Operations: 2},
		{Operator: "Add", Depth: 1, Duration: 30, Operations: 2},
		{Operator: "Loop", Duration: 57},
		{Operator: "Add", Duration: 100, Operations: 8},
	}
}

func TestRows(t *testing.T) {
	steps := Least(Steps(run(4)), Steps(run(9)))
	var got []string
	for _, r := range append(append(steps, Slowest(ByOperator(steps))...), Total(steps)) {
		got = append(got, fmt.Sprint(r.Step, " ", r.Operator, " ", r.Calls, r.Duration, r.Operations))
	}
	want := []string{
		"0 Add 1 4ns 1", "1 Add 2 50ns 4", "1 Loop 1 7ns 0", "2 Add 1 100ns 8",
		"0 Add 4 154ns 13", "1 Loop 1 7ns 0",
		"0  5 161ns 13",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTraceIsInMicroseconds(t *testing.T) {
	start := time.Unix(9, 0)
	got, err := Trace(start, []backend.Event{{Node: "n", Operator: "Add", Start: start.Add(time.Millisecond), Duration: 1500}})
	const want = `{"displayTimeUnit":"ns","traceEvents":[{"args":{"bytes":0,"inputs":"","kernel":"","node":"n","operations":0,"outputs":""},` +
		`"cat":"step","dur":1.5,"name":"Add","ph":"X","pid":1,"tid":1,"ts":1000}]}`
	if diff := cmp.Diff(want, string(got)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
