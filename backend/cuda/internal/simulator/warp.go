package simulator

import "strings"

func passWarpBarrier(warp []thread) {
	for i := range warp {
		warp[i].phase++
	}
}

// shuffle is shfl among all of a warp, in which each lane reads the one whose number differs in some bits.
func (p *parser) shuffle(name string, operands []string) func([]thread) {
	if name != "shfl.sync.bfly.b32" {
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
			values[lane] = warp[lane^int(r[bits]%warpSize)].r[value]
		}
		for lane := range warp {
			warp[lane].r[result] = values[lane]
		}
	}
}
