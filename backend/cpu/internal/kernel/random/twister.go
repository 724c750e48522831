package random

// twister is the Mersenne Twister MT19937. ONNX's reference implementation draws from
// it, through NumPy, so a node with a seed gives the same uniform numbers here as there.
type twister struct {
	state [624]uint32
	at    int
}

func newTwister(seed uint32) *twister {
	t := new(twister)
	for i := range t.state {
		t.state[i] = seed
		seed = 1812433253*(seed^seed>>30) + uint32(i) + 1
	}
	return t
}

func (t *twister) next() uint32 {
	const size, reach = len(t.state), 397
	after := (t.at + 1) % size
	joined := t.state[t.at]&(1<<31) | t.state[after]&(1<<31-1)
	y := t.state[(t.at+reach)%size] ^ joined>>1 ^ joined&1*0x9908b0df
	t.state[t.at], t.at = y, after

	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Uint64 has, in its top 53 bits, the 27 and the 26 of which NumPy makes a fraction.
func (t *twister) Uint64() uint64 {
	first, second := uint64(t.next()), uint64(t.next())
	return first>>5<<37 | second<<5 | first&31
}
