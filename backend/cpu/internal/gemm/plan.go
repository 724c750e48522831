package gemm

import (
	"github.com/tenon/tenon/backend/cpu/internal/ints"
	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

const (
	// minTaskWork is the fewest multiply-adds worth handing to another core: about 5 µs.
	minTaskWork = 200_000
	// maxTaskVectors multiply-adds of whole vectors take about a millisecond, for which a cancelled run must wait.
	maxTaskVectors = 4 << 20
	// maxTasks are enough to share evenly, unless the threads are so many that each would have under tasksPerThread.
	maxTasks, tasksPerThread = 256, 4
	// minTaskRows rows take about as long as fetching their panel from main memory.
	minTaskRows = 48
	// streamRows is what fetching a weight costs, counted in rows that use it.
	streamRows = 8
)

// Plan splits a product into tasks that write separate blocks of C. Consecutive
// tasks share rows of A or panels of B, so a worker does best to take a run of them.
type Plan struct {
	m, panels            int
	taskRows, taskPanels int
	across, tasks        int
	byPanel              bool // consecutive tasks share their panels, and follow each other through A
}

// NewPlan plans the product of an m by k and a k by n matrix.
func NewPlan[T simd.Float](m, k, n int) Plan { return NewPlanFor[T](0, m, k, n) }

// NewPlanFor is [NewPlan] for a known number of threads. It gives each its own
// rows where there are enough, so that from one product to the next they stay in one cache.
func NewPlanFor[T simd.Float](threads, m, k, n int) Plan {
	if m == 0 || n == 0 {
		return Plan{}
	}
	width := PanelWidth[T](n)
	p := Plan{m: m, panels: ints.CeilDiv(n, width)}
	work := float64(max(m, streamRows)) * float64(k) * float64(n)
	wanted := int(max(1, min(work/minTaskWork, float64(max(maxTasks, tasksPerThread*threads))), work/float64(maxTaskVectors*lanes[T]())))
	if wanted == 1 {
		p.taskRows, p.taskPanels, p.across, p.tasks = m, p.panels, 1, 1
		return p
	}
	tile := simd.GemmRows(width / lanes[T]())
	busy := min(threads, wanted)
	if threads == 0 {
		threads = ints.CeilDiv(16, p.panels)
	}
	shares := max(min(threads, wanted, m/minTaskRows), 1)
	down := ints.RoundUp(ints.CeilDiv(m, blockRows[T](k)), shares)
	p.taskRows = ints.CeilDiv(m, down)
	if down > shares {
		p.taskRows = ints.RoundUp(p.taskRows, tile)
	}
	down = ints.CeilDiv(m, p.taskRows)
	p.taskPanels = ints.RoundUp(ints.CeilDiv(p.panels, ints.CeilDiv(wanted, down)), abreast[T](m, width))
	p.across = ints.CeilDiv(p.panels, p.taskPanels)
	p.tasks = down * p.across
	if p.tasks < busy {
		// Tall tasks would leave threads idle. A run of short ones down a panel fetches it only once.
		p.taskPanels, p.byPanel = abreast[T](m, width), true
		p.across = ints.CeilDiv(p.panels, p.taskPanels)
		down = ints.CeilDiv(min(wanted, tasksPerThread*threads), p.across)
		p.taskRows = min(max(m/down/tile, 1)*tile, m)
		p.tasks = ints.CeilDiv(m, p.taskRows) * p.across
	}
	return p
}

// NewUnitPlan is [NewPlanFor] for a product on a unit. Its tasks are large, since each converts both its operands.
func NewUnitPlan(threads, m, k, n int) Plan {
	const leastCols, mostCols, longestTask = 128, 512, 1 << 27 // which is about a millisecond
	width := PanelWidth[float32](n)
	p := Plan{m: m, panels: ints.CeilDiv(n, width)}
	p.taskRows = ints.CeilDiv(m, ints.CeilDiv(m, maxUnitRows))
	if p.taskRows < m {
		p.taskRows = ints.RoundUp(p.taskRows, 32) // whole tiles
	}
	down := ints.CeilDiv(m, p.taskRows)
	across := ints.CeilDiv(n, min(max(longestTask/p.taskRows/k, leastCols), mostCols))
	across = ints.RoundUp(across, ints.CeilDiv(threads, down))
	p.taskPanels = ints.CeilDiv(p.panels, across)
	p.across = ints.CeilDiv(p.panels, p.taskPanels)
	p.tasks = down * p.across
	return p
}

// blockRows returns how many rows of A are worth keeping in cache while panels pass by.
func blockRows[T simd.Float](k int) int {
	return min(max(simd.Caches().L2/2/(max(k, 1)*sizeOf[T]()), 144), 288)
}

// Tasks returns the number of tasks.
func (p *Plan) Tasks() int { return p.tasks }

// Tallest returns the most rows in a task.
func (p *Plan) Tallest() int { return p.taskRows }

// Grid returns into how many parts the rows and the columns are cut.
func (p *Plan) Grid() (down, across int) { return p.tasks / p.across, p.across }

// Block returns the rows and panels of a task, as [Product.RunBlock] takes them.
func (p *Plan) Block(task int) (rowLo, rowHi, panelLo, panelHi int) {
	row, column := task/p.across, task%p.across
	if p.byPanel {
		down := p.tasks / p.across
		row, column = task%down, task/down
	}
	rowLo, panelLo = row*p.taskRows, column*p.taskPanels
	return rowLo, min(rowLo+p.taskRows, p.m), panelLo, min(panelLo+p.taskPanels, p.panels)
}
