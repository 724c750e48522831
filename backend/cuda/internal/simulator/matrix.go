package simulator

import "math"

// In every fragment, a register of lane 4g+t holds the elements 2t and 2t+1 of row g of a matrix of 8 by 8.
func rowAndColumn(lane int) (row, column int) { return lane / 4, lane % 4 * 2 }

// loadMatrices is ldmatrix: lanes 8i to 8i+7 give the addresses of the rows of matrix i.
func (p *parser) loadMatrices(op opcode, operands []string) func([]thread) {
	results, transposed := p.list(operands[0]), op.among("trans") != ""
	base, offset := p.place(operands[1])
	return func(warp []thread) {
		var rows [warpSize][]byte
		for lane := range 8 * len(results) {
			rows[lane] = warp[lane].bytes("shared", warp[lane].r[base]+offset, 16, false)
		}
		for i, result := range results {
			element := func(row, column int) uint64 {
				if transposed {
					row, column = column, row
				}
				return get(rows[8*i+row][2*column:][:2])
			}
			for lane := range warp {
				row, column := rowAndColumn(lane)
				warp[lane].r[result] = element(row, column) | element(row, column+1)<<16
			}
		}
	}
}

// multiplyMatrices is mma. The a and the sums are two matrices, one above the other, and the rows of b are its columns.
func (p *parser) multiplyMatrices(name string, operands []string) func([]thread) {
	if name != "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32" {
		fail("%s is not known", name)
	}
	d, c := p.list(operands[0]), p.list(operands[3])
	factors := append(p.list(operands[1]), p.list(operands[2])...)
	half, single := typeOf("f16"), typeOf("f32")
	return func(warp []thread) {
		var matrices [3][8][8]float64
		for lane := range warp {
			row, column := rowAndColumn(lane)
			for i, r := range factors {
				matrices[i][row][column], matrices[i][row][column+1] = half.float(warp[lane].r[r]), half.float(warp[lane].r[r]>>16)
			}
		}
		for lane := range warp {
			row, column := rowAndColumn(lane)
			var sums [4]float64
			for i := range sums {
				sums[i] = single.float(warp[lane].r[c[i]])
				for k := range 8 {
					sums[i] += matrices[i/2][row][k] * matrices[2][column+i%2][k]
				}
			}
			for i, sum := range sums {
				warp[lane].r[d[i]] = uint64(math.Float32bits(float32(sum)))
			}
		}
	}
}
