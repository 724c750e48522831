package simulator

import (
	"slices"
	"strings"

	"github.com/tenon/tenon/backend/internal/gpu"
)

// Only rows of 128 bytes, swizzled as a whole, are known.
const rowBytes = 128

// swizzled moves a chunk of 16 bytes within its row, by the row's place among eight.
func swizzled(offset int) int { return offset ^ offset/rowBytes%8*16 }

// tensorMap is a map, with the memory that it describes.
type tensorMap struct {
	gpu.TensorMap
	data []byte
}

// newTensorMap refuses what the driver would.
func newTensorMap(m gpu.TensorMap, r region) tensorMap {
	extent := m.Dims[0] * m.ElementSize
	for i, stride := range m.Strides {
		if stride%16 != 0 || stride < extent {
			fail("the map %+v has a bad stride", m)
		}
		extent = stride * m.Dims[i+1]
	}
	width, fits := 0, (r.address+uint64(m.Offset))%16 == 0 && m.Offset+extent <= len(r.data) && slices.Min(m.Dims) > 0
	if image := m.Im2col; image != nil {
		corners := slices.Concat(image.Lower, image.Upper)
		width, fits = image.Channels, fits && slices.Min(corners) >= -128 && slices.Max(corners) <= 127 && slices.Max(m.Steps) <= 8
	} else {
		width, fits = m.Box[0], fits && slices.Max(m.Box) <= 256 && m.Box[2] == 1
	}
	if !fits || width*m.ElementSize != rowBytes || m.Swizzle != rowBytes {
		fail("the map %+v does not suit %d bytes at %#x", m, len(r.data), r.address)
	}
	return tensorMap{m, r.data[m.Offset:]}
}

// appendRow adds the elements from some coordinates on. Those outside the tensor are zeros.
func (m tensorMap) appendRow(rows []byte, at []int) []byte {
	row, start := make([]byte, rowBytes), 0
	for i, stride := range m.Strides {
		if at[i+1] < 0 || at[i+1] >= m.Dims[i+1] {
			return append(rows, row...)
		}
		start += at[i+1] * stride
	}
	copy(row, m.data[start:][min(at[0], m.Dims[0])*m.ElementSize:m.Dims[0]*m.ElementSize])
	return append(rows, row...)
}

func (m tensorMap) box(at []int) (rows []byte) {
	for range m.Box[1] {
		rows = m.appendRow(rows, at)
		at[1]++
	}
	return rows
}

// patches walks the bounding box from a pixel on, into later images, and reads at an offset from each pixel.
func (m tensorMap) patches(at, offsets []int) (rows []byte) {
	for range m.Im2col.Pixels {
		rows = m.appendRow(rows, []int{at[0], at[1] + offsets[0], at[2] + offsets[1], at[3]})
		for axis := 1; axis <= 3; axis++ {
			at[axis] += m.Steps[axis]
			if axis == 3 || at[axis] < m.Dims[axis]+m.Im2col.Upper[axis-1] {
				break
			}
			at[axis] = m.Im2col.Lower[axis-1]
		}
	}
	return rows
}

// copyTensor is cp.async.bulk.tensor. Its target is spoilt at once, and filled when a thread waits for it.
func (p *parser) copyTensor(operands []string) func(*thread) {
	to, toOffset := p.place(operands[0])
	named, coordinates := p.register(strings.TrimPrefix(operands[1], "[")), p.list(operands[2])
	barrier, barrierOffset := p.place(operands[4])
	offsets := p.list(strings.Join(operands[5:], ""))
	return func(t *thread) {
		values := func(registers []int, kind scalar) (list []int) {
			for _, r := range registers {
				list = append(list, int(kind.extend(t.r[r])))
			}
			return list
		}
		m, at := t.maps[t.bytes("param", t.r[named], 1, false)[0]], values(coordinates, typeOf("s32"))
		var rows []byte
		switch {
		case len(at) != len(m.Dims) || (m.Im2col == nil) != (offsets == nil):
			fail("the copy does not suit its map")
		case m.Im2col == nil:
			rows = m.box(at)
		default:
			rows = m.patches(at, values(offsets, typeOf("u16")))
		}
		start := int(t.r[to]+toOffset) % (1 << variableBits)
		if start%(8*rowBytes) != 0 || start+len(rows) > len(t.dynamic) {
			fail("%d bytes at %d are not aligned in shared memory", len(rows), start)
		}
		target, b := t.dynamic[start:][:len(rows)], t.mbarrierAt(t.r[barrier]+barrierOffset)
		spoil(target)
		b.copies = append(b.copies, func() int {
			for i := 0; i < len(rows); i += 16 {
				copy(target[swizzled(i):], rows[i:i+16])
			}
			return len(rows)
		})
	}
}
