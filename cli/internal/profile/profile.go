// Package profile sums up the events of a model's runs.
package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenon/tenon/backend"
)

// Row is the cost of a step, or of several, in one run.
type Row struct {
	backend.Event     // Duration leaves out the steps of a body; Operations and Bytes are totals
	Step          int // in the main graph: the step itself, or the one around it
	Calls         int
}

// Steps returns a row for each step that a run's events describe. The turns of a loop share their rows.
func Steps(events []backend.Event) (rows []Row) {
	type identity struct {
		step, depth            int
		node, operator, kernel string
	}
	places, inner, step := map[identity]int{}, map[int]time.Duration{}, 0
	for _, e := range events {
		// A step's event follows those of its body.
		inner[e.Depth] += e.Duration
		e.Duration, inner[e.Depth+1] = e.Duration-inner[e.Depth+1], 0
		rows = add(rows, places, identity{step, e.Depth, e.Node, e.Operator, e.Kernel}, Row{e, step, 1})
		if e.Depth == 0 {
			step++
		}
	}
	return rows
}

// ByOperator merges the rows of each operator and kernel.
func ByOperator(steps []Row) (rows []Row) {
	places := map[[2]string]int{}
	for _, row := range steps {
		rows = add(rows, places, [2]string{row.Operator, row.Kernel}, row)
	}
	return rows
}

// Total merges all rows.
func Total(rows []Row) (total Row) {
	for _, row := range rows {
		total.absorb(row)
	}
	return total
}

func add[Key comparable](rows []Row, places map[Key]int, key Key, row Row) []Row {
	if at, ok := places[key]; ok {
		rows[at].absorb(row)
		return rows
	}
	places[key] = len(rows)
	return append(rows, row)
}

func (r *Row) absorb(other Row) {
	r.Duration += other.Duration
	r.Operations += other.Operations
	r.Bytes += other.Bytes
	r.Calls += other.Calls
}

// Least gives each step its lesser time of two runs, since whatever else a
// machine does only adds time. If the runs took different paths, it returns the later.
func Least(earlier, later []Row) []Row {
	alike := func(a, b Row) bool { return a.Node == b.Node && a.Operator == b.Operator && a.Calls == b.Calls }
	if slices.EqualFunc(earlier, later, alike) {
		for i := range later {
			later[i].Duration = min(later[i].Duration, earlier[i].Duration)
		}
	}
	return later
}

// Slowest returns the rows, slowest first.
func Slowest(rows []Row) []Row {
	return slices.SortedStableFunc(slices.Values(rows), func(a, b Row) int { return cmp.Compare(b.Duration, a.Duration) })
}
