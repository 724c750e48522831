// Package gemm is the one matrix product behind FC, MatMul, convolution,
// attention and recurrent networks:
//
//	C = activation(A·B + bias + residual)
//
// B is packed into panels, once if it is a weight. A is read where it lies, by
// stride or through a table of offsets. [Product.Run] computes on the calling
// goroutine; to use several, make a [Plan] when shapes are known and hand its
// tasks out:
//
//	b := gemm.PackedIn(simd.Aligned[float32](gemm.PackedLen[float32](k, n)), k, n)
//	b.Pack(weights, n, 1)
//	plan := gemm.NewPlan[float32](m, k, n)
//	// for each i below plan.Tasks(), in any order and on any goroutine:
//	p := gemm.Product[float32]{M: m, A: gemm.Rows[float32]{Data: x, Stride: k}, B: b, C: y, CStride: n}
//	p.RunTask(&plan, i)
//
// Running allocates nothing, and an element of the result does not depend on
// how the work was split.
//
// FMA on the level's vectors computes it, unless B is on a [Unit]. Units, and the ways to
// multiply bytes, each have a [Kernel]: a descriptor that a [Choice] finds at load.
package gemm

import (
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// Product describes one multiplication of M by B.K rows with B.
type Product[T simd.Float] struct {
	M       int
	A       Rows[T]
	B       Packed[T]
	C       []T // row r starts at C[r*CStride]; it may not overlap A
	CStride int

	Accumulate     bool // add what C holds, before the activation
	Bias           []T  // one for each column, or nil
	Residual       []T  // M by N, added before the activation, or nil; it may be C itself
	ResidualStride int
	Activation     simd.Activation

	// AllRows, if known, is how many rows use B in all. It decides the order of additions, so it may not depend on the threads.
	AllRows int
	// Part says that M is some of over [TileRows] rows, and may depend on the threads. However few, they then add as many do.
	Part bool

	Ahead []T // what the caller reads next, which may be fetched meanwhile

	// Room is scratch memory of [Unit.RoomLen] elements, aligned to a cache line. Without it, B's unit is not used,
	// unless B is [Packed.Interleaved], which needs it.
	Room []float32
	// SameRows says that the last block to use Room had the same rows of the same A, which need not be converted again.
	SameRows bool

	dots simd.Dots
}

// From returns an optional operand, such as a bias, from an element on. It is nil if the operand is.
func From[T simd.Float](operand []T, first int) []T {
	if operand == nil {
		return nil
	}
	return operand[first:]
}

// Run computes the whole product.
func (p *Product[T]) Run() { p.RunBlock(0, p.M, 0, p.B.Panels()) }

// RunTask computes one task of a plan made for this product's shape.
func (p *Product[T]) RunTask(plan *Plan, task int) { p.RunBlock(plan.Block(task)) }

// RunBlock computes rows rowLo to rowHi of the columns in panels panelLo to panelHi.
func (p *Product[T]) RunBlock(rowLo, rowHi, panelLo, panelHi int) {
	if rowLo >= rowHi || panelLo >= panelHi {
		return
	}
	p.check(rowLo, rowHi, panelLo, panelHi)
	if u := p.B.unit; p.Room != nil && u != nil {
		if single := (*Product[float32])(unsafe.Pointer(p)); u.Dots != 0 {
			runOnDots(single, rowLo, rowHi, panelLo, panelHi)
		} else {
			runOnUnit(single, rowLo, rowHi, panelLo, panelHi)
		}
		return
	}
	if p.B.pairs != nil && p.runPairs(rowLo, rowHi) {
		return
	}
	if p.B.format != 0 {
		end := panelHi
		switch {
		case rowHi-rowLo > maxWideningRows && !streamsFromL2() || !widensInRegisters[T](p.B.width):
			panelHi = panelLo
		case !widensInRegisters[T](p.B.N - (end-1)*p.B.width):
			panelHi--
		}
		if panelHi < end {
			p.runWidened(rowLo, rowHi, panelHi, end)
		}
	}
	p.run(rowLo, rowHi, panelLo, panelHi, nil)
}

// check panics unless the block lies inside every operand: assembly checks nothing.
func (p *Product[T]) check(rowLo, rowHi, panelLo, panelHi int) {
	cols := min(panelHi*p.B.width, p.B.N)
	switch {
	case rowLo < 0 || rowHi > p.M || panelLo < 0 || (panelHi-1)*p.B.width >= p.B.N:
		panic("gemm: the block is outside the product")
	case p.B.interleaved && p.Room == nil:
		panic("gemm: interleaved weights have no room")
	case !p.A.holds(rowHi, p.B.K):
		panic("gemm: rows of A are outside its data")
	case p.CStride < 0 || (rowHi-1)*p.CStride+cols > len(p.C):
		panic("gemm: C is too short")
	case p.Bias != nil && cols > len(p.Bias):
		panic("gemm: the bias is too short")
	case p.Residual != nil && (p.ResidualStride < 0 || (rowHi-1)*p.ResidualStride+cols > len(p.Residual)):
		panic("gemm: the residual is too short")
	}
}

func (p *Product[T]) activate(c []T, rows, cols int) {
	if sizeOf[T]() == 4 {
		p.Activation.ApplyRows(simd.View[float32](c), rows, cols, p.CStride)
		return
	}
	for r := range rows {
		row := c[r*p.CStride:][:cols]
		for i, v := range row {
			row[i] = T(p.Activation.At(float64(v)))
		}
	}
}
