package simulator

import "strings"

func passWarpBarrier(warp []thread) {
	for i := range warp {
		warp[i].phase++
	}
}

// shuffle is shfl among all of a warp. Each lane reads a given one, or that whose number differs from its own in given bits.
func (p *parser) shuffle(name string, operands []string) func([]thread) {
	own, known := map[string]int{"shfl.sync.bfly.b32": warpSize - 1, "shfl.sync.idx.b32": 0}[name]
	if !known {
		fail("%s is not known", name)
	}
	target, _, _ := strings.Cut(operands[0], "|")
	result, value, bits := p.register(target), p.register(operands[1]), p.register(operands[2])
	last, members := p.register(operands[3]), p.register(operands[4])
	return func(warp []thread) {
		var values [warpSize]uint64
		for lane := range warp {
			r := warp[lane].r
			if r[last] != warpSize-1 || int32(r[members]) != -1 {
				fail("a shuffle is not among all of the warp")
			}
			values[lane] = warp[lane&own^int(r[bits]%warpSize)].r[value]
		}
		for lane := range warp {
			warp[lane].r[result] = values[lane]
		}
	}
}
