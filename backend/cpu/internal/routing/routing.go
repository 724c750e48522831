// Package routing sorts the work of a mixture of experts by expert, so that rows share each pass over its weights.
// A route is one choice of one row, and is numbered as the rows of the result are.
package routing

import (
	"fmt"
	"math"

	"github.com/tenon/tenon/backend"
)

// MaxGroup is the most routes in a [Group].
const MaxGroup = 64

// Group is some routes to one expert.
type Group struct {
	Expert int
	First  int // the place of its first route among the sorted ones
	Routes []int32
}

// Table holds the sorted routes of a run, in scratch memory.
type Table struct {
	// Routes is the number of routes.
	Routes int

	input, chosen int // positions among the node's inputs
	depth         int
	sharing       int // how many routes read one row of the input
	ends, sorted  backend.Scratch[int32]
	groups        backend.Scratch[int32] // for each: its expert, and where it starts and ends
}

const groupFields = 3

// New reserves a table, in Bind, given the positions of the node's rows and of its chosen experts.
func New(n *backend.Node, input, chosen, experts int) (*Table, error) {
	routes, dims := n.In[chosen].Len(), n.In[input].Dims()
	if routes > math.MaxInt32/groupFields {
		return nil, fmt.Errorf("%d experts were chosen in all, want at most %d", routes, math.MaxInt32/groupFields)
	}
	return &Table{
		Routes: routes, input: input, chosen: chosen, depth: dims[2], sharing: routes / (dims[0] * dims[1]),
		ends:   backend.NewScratch[int32](n, experts),
		sorted: backend.NewScratch[int32](n, routes),
		groups: backend.NewScratch[int32](n, groupFields*routes),
	}, nil
}

// Sort fills the table by a counting sort, and returns the number of groups.
func (t *Table) Sort(f *backend.Frame) (int, error) {
	chosen := backend.In[int64](f, t.chosen)
	ends, sorted := t.ends.Of(f), t.sorted.Of(f)
	clear(ends)
	for _, expert := range chosen {
		if expert < 0 || expert >= int64(len(ends)) {
			return 0, fmt.Errorf("expert %d was chosen, want one from 0 to %d", expert, len(ends)-1)
		}
		ends[expert]++
	}
	groups, first := t.groups.Of(f)[:0], int32(0)
	for expert, count := range ends {
		end := first + count
		for lo := first; lo < end; lo += MaxGroup {
			groups = append(groups, int32(expert), lo, min(lo+MaxGroup, end))
		}
		ends[expert] = first
		first = end
	}
	for route, expert := range chosen {
		sorted[ends[expert]] = int32(route)
		ends[expert]++
	}
	return len(groups) / groupFields, nil
}

// Group returns one of the groups that [Table.Sort] made.
func (t *Table) Group(f *backend.Frame, i int) Group {
	fields := t.groups.Of(f)[groupFields*i:]
	return Group{Expert: int(fields[0]), First: int(fields[1]), Routes: t.sorted.Of(f)[fields[1]:fields[2]]}
}

// Gather copies the routes' rows of the input, one after another.
func (t *Table) Gather(f *backend.Frame, rows []float32, routes []int32) {
	x := backend.In[float32](f, t.input)
	for i, route := range routes {
		copy(rows[i*t.depth:][:t.depth], x[int(route)/t.sharing*t.depth:])
	}
}
