package main

import "github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"

var (
	loadTileConfig = vec.Encoding{Mnemonic: "ldtilecfg", Opcode: 0x49, Fields: "m"}
	releaseTiles   = vec.Encoding{Mnemonic: "tilerelease", Opcode: 0x49}
	loadTile       = vec.Encoding{Mnemonic: "tileloadd", Prefix: 0xf2, Opcode: 0x4b, Fields: "rm"}
	streamTile     = vec.Encoding{Mnemonic: "tileloaddt1", Prefix: 0x66, Opcode: 0x4b, Fields: "rm"}
	storeTile      = vec.Encoding{Mnemonic: "tilestored", Prefix: 0xf3, Opcode: 0x4b, Fields: "mr"}
)

var _ = describe("amx", func(f *vec.File) {
	f.Product("ByteTilesAMX", "TileArgs", vec.AVX512, amx{dot: vec.Encoding{Mnemonic: "tdpbusd", Prefix: 0x66, Opcode: 0x5e, Fields: "rmv"}}.emit)
	f.Product("BFloat16TilesAMX", "TileArgs", vec.AVX512, amx{dot: vec.Encoding{Mnemonic: "tdpbf16ps", Prefix: 0xf3, Opcode: 0x5c, Fields: "rmv"}, splits: true}.emit)
})

// A tile register has tileSide rows of tileSide words.
const tileSide, tileBytes = 16, 64

// amx emits a product in up to two by two tile registers of sums. Two more hold A, and two hold B.
type amx struct {
	tiler
	dot    vec.Encoding
	splits bool
}

func sumTile(row, col int) vec.Tile { return vec.Tile(2*row + col) }
func leftTile(row int) vec.Tile     { return vec.Tile(4 + row) }
func rightTile(col int) vec.Tile    { return vec.Tile(6 + col) }

// emit configures the tiles and releases them in each call, since a goroutine may change threads between two.
func (x amx) emit(k *vec.Kernel) {
	const palette, widths, heights = 1, tileBytes * 0x00010001, tileSide * 0x01010101
	x.tiler = newTiler(k)
	config := k.Data(palette, 0, 0, 0, widths, widths, widths, widths, 0, 0, 0, 0, heights, heights, 0, 0)
	k.Encoded(loadTileConfig, k.Address(config).At(0))
	for across := 2; across > 0; across-- {
		k.If(k.Int(x.field("Cols")).Is(across*tileSide), func() {
			x.eachTile([]int{2 * tileSide, tileSide}, func(height int) { x.tile(height/tileSide, across) })
		})
	}
	k.Encoded(releaseTiles)
}

func (x *amx) tile(down, across int) {
	initial, sameRow := x.Int(x.field("Initial")), x.Int(0)
	for col := range across {
		for row := range down {
			x.Encoded(loadTile, sumTile(row, col), initial.At(0).Indexed(sameRow, 1))
		}
		x.Inc(initial, tileBytes)
	}

	a, b := x.packedRows(1)[0], x.Int(x.field("B"))
	x.Repeat(x.Quotient(x.field("Depth"), tileBytes), func() {
		x.prefetchLines()
		if x.splits {
			term := x.Int(x.field("Terms"))
			x.Repeat(x.field("TermCount"), func() {
				x.multiply(x.Plus(a, term.Field("Term_A")), x.Plus(b, term.Field("Term_B")), down, across)
				x.Inc(term, 16)
			})
		} else {
			x.multiply(x.Int(a), x.Int(b), down, across)
		}
		x.Inc(a, tileBytes)
		x.Inc(b, across*tileSide*tileBytes)
	})

	out, stride := x.sumsOfTile(), x.Int(x.field("SumsStride"))
	for row := range down {
		for col := range across {
			x.Encoded(storeTile, x.Plus(out, col*tileBytes).At(0).Indexed(stride, 1), sumTile(row, col))
		}
		x.Inc(out, x.Times(stride, tileSide))
	}
}

// multiply adds the products of the tiles at a and b, and moves both. Each load comes as late as it can,
// since it waits for the last product that read its register. A streams past, and leaves the first cache to B.
func (x *amx) multiply(a, b vec.Int, down, across int) {
	aStride, bStride := x.Int(x.field("AStride")), x.Int(across*tileBytes)
	for row := range down {
		if row > 0 {
			x.Inc(a, x.Times(aStride, tileSide))
		}
		x.Encoded(streamTile, leftTile(row), a.At(0).Indexed(aStride, 1))
		for col := range across {
			if row == 0 {
				x.Encoded(loadTile, rightTile(col), b.At(0).Indexed(bStride, 1))
				x.Inc(b, tileBytes)
			}
			x.Encoded(x.dot, sumTile(row, col), leftTile(row), rightTile(col))
		}
	}
}
