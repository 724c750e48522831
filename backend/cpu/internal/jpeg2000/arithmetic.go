package jpeg2000

// estimates is table C.2: the chance of the less likely symbol, and the state that follows each symbol.
var estimates = [...]struct {
	chance             uint32
	likely, unexpected uint8
}{
	{0x5601, 1, 1}, {0x3401, 2, 6}, {0x1801, 3, 9}, {0x0ac1, 4, 12}, {0x0521, 5, 29}, {0x0221, 38, 33},
	{0x5601, 7, 6}, {0x5401, 8, 14}, {0x4801, 9, 14}, {0x3801, 10, 14}, {0x3001, 11, 17}, {0x2401, 12, 18},
	{0x1c01, 13, 20}, {0x1601, 29, 21}, {0x5601, 15, 14}, {0x5401, 16, 14}, {0x5101, 17, 15}, {0x4801, 18, 16},
	{0x3801, 19, 17}, {0x3401, 20, 18}, {0x3001, 21, 19}, {0x2801, 22, 19}, {0x2401, 23, 20}, {0x2201, 24, 21},
	{0x1c01, 25, 22}, {0x1801, 26, 23}, {0x1601, 27, 24}, {0x1401, 28, 25}, {0x1201, 29, 26}, {0x1101, 30, 27},
	{0x0ac1, 31, 28}, {0x09c1, 32, 29}, {0x08a1, 33, 30}, {0x0521, 34, 31}, {0x0441, 35, 32}, {0x02a1, 36, 33},
	{0x0221, 37, 34}, {0x0141, 38, 35}, {0x0111, 39, 36}, {0x0085, 40, 37}, {0x0049, 41, 38}, {0x0025, 42, 39},
	{0x0015, 43, 40}, {0x0009, 44, 41}, {0x0005, 45, 42}, {0x0001, 45, 43}, {0x5601, 46, 46},
}

// arithmeticDecoder is the MQ decoder of annex C.
type arithmeticDecoder struct {
	data           []byte // from the last byte that was read
	code, interval uint32
	left           int // bits until the next byte
	contexts       [contextCount]struct{ state, likely uint8 }
}

func (d *arithmeticDecoder) start(data []byte) {
	d.data = data
	d.code = d.peek(0) << 16
	d.refill()
	d.code, d.left, d.interval = d.code<<7, d.left-7, 0x8000
	d.resetContexts()
}

// resetContexts sets the states of table D.7.
func (d *arithmeticDecoder) resetContexts() {
	clear(d.contexts[:])
	d.contexts[0].state, d.contexts[contextRun].state, d.contexts[contextUniform].state = 4, 3, 46
}

func (d *arithmeticDecoder) peek(i int) uint32 {
	if i >= len(d.data) {
		return 0xff
	}
	return uint32(d.data[i])
}

func (d *arithmeticDecoder) refill() {
	switch next := d.peek(1); {
	case d.peek(0) != 0xff:
		d.data, d.code, d.left = d.data[1:], d.code+next<<8, 8
	case next <= 0x8f:
		d.data, d.code, d.left = d.data[1:], d.code+next<<9, 7
	default: // After a marker or the end come ones, for ever.
		d.code, d.left = d.code+0xff00, 8
	}
}

func (d *arithmeticDecoder) bit(context int) int {
	c := &d.contexts[context]
	estimate, symbol := estimates[c.state], c.likely
	d.interval -= estimate.chance
	unexpected := d.interval < estimate.chance // The larger part always stands for the likely symbol.
	if d.code>>16 < estimate.chance {
		d.interval, unexpected = estimate.chance, !unexpected
	} else {
		d.code -= estimate.chance << 16
		if d.interval >= 0x8000 {
			return int(symbol)
		}
	}
	if unexpected {
		symbol ^= 1
		if c.state == 0 || c.state == 6 || c.state == 14 {
			c.likely = symbol
		}
		c.state = estimate.unexpected
	} else {
		c.state = estimate.likely
	}
	for d.interval < 0x8000 {
		if d.left == 0 {
			d.refill()
		}
		d.interval, d.code, d.left = d.interval<<1, d.code<<1, d.left-1
	}
	return int(symbol)
}
