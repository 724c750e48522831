package gpu

import (
	"fmt"
	"slices"
)

const (
	hopper      = 90 // the compute capability that has wgmma and TMA
	slabDepth   = 64 // of k, in a turn on Hopper
	floatPlanes = 3  // the bfloat16 parts of a float32
)

const tensorFiles = productFiles + "mma.cuh product_tensor.cuh "

// tensorTiling is a way to cut a product among groups that use tensor cores.
type tensorTiling struct {
	program       *Program
	rows, columns int
	planes        int
	resident      int // groups on a multiprocessor
	shared        int // bytes of dynamic shared memory
}

// mmaTiling is for any GPU with tensor cores.
func mmaTiling(capability, side int) tensorTiling {
	const group = 128
	program := newProgram(fmt.Sprint("product_mma_", side), group, tensorFiles+"product_mma.cu", "multiply", "FORM 0", "PLANES 1", fmt.Sprint("TILE ", side))
	return tensorTiling{program: program.compiledFor(capability), rows: side, columns: side, planes: 1, resident: 256 / side}
}

// hopperShape has the defines of product_hopper.cu.
type hopperShape struct{ planes, teams, blocks, columns, slots, resident int }

var hopperShapes = []hopperShape{
	{planes: 1, teams: 2, blocks: 1, columns: 256, slots: 4, resident: 1},
	{planes: 1, teams: 2, blocks: 1, columns: 192, slots: 5, resident: 1},
	{planes: 1, teams: 1, blocks: 2, columns: 128, slots: 3, resident: 2},
	{planes: 1, teams: 2, blocks: 1, columns: 128, slots: 6, resident: 1},
	{planes: 1, teams: 2, blocks: 1, columns: 128, slots: 2, resident: 2},
	{planes: 1, teams: 2, blocks: 1, columns: 64, slots: 3, resident: 2},
	{planes: 1, teams: 1, blocks: 1, columns: 256, slots: 2, resident: 2},
	{planes: 1, teams: 1, blocks: 1, columns: 128, slots: 4, resident: 2},
	{planes: 1, teams: 1, blocks: 1, columns: 128, slots: 2, resident: 3},
	{planes: 1, teams: 1, blocks: 1, columns: 64, slots: 4, resident: 3},
	{planes: 3, teams: 2, blocks: 1, columns: 128, slots: 6, resident: 1},
	{planes: 3, teams: 1, blocks: 1, columns: 128, slots: 4, resident: 2},
	{planes: 3, teams: 2, blocks: 1, columns: 64, slots: 8, resident: 1},
	{planes: 3, teams: 1, blocks: 1, columns: 64, slots: 6, resident: 2},
}

func (s hopperShape) tiling() tensorTiling {
	const warp, stageBytes, barrierBytes = 32, 16 * 40 * 4, 16
	rows, warps := 64*s.blocks*s.teams, 4*s.teams
	name := fmt.Sprintf("product_wgmma_%dx%d_%d_%d%d", rows, s.columns, s.planes, s.teams, s.resident)
	program := newProgram(name, (warps+1)*warp, tensorFiles+"hopper.cuh product_hopper.cu", "multiply", "FORM 0",
		fmt.Sprint("PLANES ", s.planes), fmt.Sprint("TEAMS ", s.teams), fmt.Sprint("BLOCKS ", s.blocks),
		fmt.Sprint("COLUMNS ", s.columns), fmt.Sprint("SLOTS ", s.slots), fmt.Sprint("RESIDENT ", s.resident))
	return tensorTiling{
		program: program.compiledFor(hopper), rows: rows, columns: s.columns, planes: s.planes, resident: s.resident,
		shared: s.slots*((rows+s.columns)*slabDepth*2+barrierBytes) + warps*stageBytes,
	}
}

func tensorTilingsOf(capability int) (tilings []tensorTiling) {
	if capability != hopper {
		return []tensorTiling{mmaTiling(mmaCapability(capability), 128), mmaTiling(mmaCapability(capability), 64)}
	}
	for _, shape := range hopperShapes {
		tilings = append(tilings, shape.tiling())
	}
	return tilings
}

// mmaCapability is the one for which a GPU's kernels of mma.sync are compiled.
func mmaCapability(capability int) int { return min(capability, 80) }

// TensorTilings returns the programs among which a product on tensor cores chooses.
func TensorTilings(t Traits) (programs []*Program) {
	for _, tiling := range catalogOf(t).tensorTilings {
		programs = append(programs, tiling.program)
	}
	return programs
}

// cut sets a product's tile, and the number of parts into which its k is cut.
func (t tensorTiling) cut(q *product, parts int) {
	q.setTile(t.rows, t.columns)
	q.partDepth = roundUp(ceilDiv(q.k, parts), slabDepth)
	q.parts = divisor(ceilDiv(q.k, q.partDepth))
}

// cycles estimates the time of a product that has been cut.
func (t tensorTiling) cycles(q *product, units int) float64 {
	const productsPerCycle, bytesPerCycle, sumsPerCycle = 2048, 48, 8
	const launchCycles, partSumsPerCycle = 4000, 400
	products := map[int]int{1: 1, floatPlanes: 6}[t.planes]
	turn := max(t.rows*t.columns*slabDepth*products/productsPerCycle, (t.rows+t.columns)*slabDepth*2*t.planes/bytesPerCycle)
	tile := float64(turn*(q.partDepth/slabDepth) + t.rows*t.columns/sumsPerCycle)
	total := tile * float64(ceilDiv(q.tiles()*int(q.parts), units))
	if q.parts > 1 {
		total += launchCycles + float64(q.batches*q.m*q.n*int(q.parts))/partSumsPerCycle
	}
	return total
}

// chooseTensorTiling cuts a product in the way that should be fastest.
func (p *plan) chooseTensorTiling(q *product, planes int) tensorTiling {
	const leastDepth = 256
	var best tensorTiling
	var bestParts int
	var bestCycles float64
	for _, t := range p.tensorTilings {
		for parts := 1; t.planes == planes; parts++ {
			t.cut(q, parts)
			if parts > 1 && (q.tiles()*parts > p.traits.Units*t.resident || q.k < parts*leastDepth) {
				break
			}
			if cycles := t.cycles(q, p.traits.Units); best.program == nil || cycles < bestCycles {
				best, bestParts, bestCycles = t, parts, cycles
			}
		}
	}
	best.cut(q, bestParts)
	return best
}

func (c catalog) hasTensorTiling(planes int) bool {
	return slices.ContainsFunc(c.tensorTilings, func(t tensorTiling) bool { return t.planes == planes })
}
