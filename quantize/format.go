package quantize

import "github.com/tenon/tenon/tensor"

// format is how a layer stores its weight and treats its input.
type format uint8

const (
	asFloat32 format = iota
	asFloat16
	asBFloat16
	asDynamic // 8-bit weights by channel; each run finds the input's range
	asStatic  // the same, with a calibrated range
	asRows    // a table of 8-bit rows
	asBlocks8
	asBlocks4
)

// minWeights is the fewest weights for which quantising an input in each run, or a scale for each block, can pay.
const minWeights = 1024

func (f format) changes() bool { return f != asFloat32 }

var dtypes = [...]tensor.DType{
	asFloat32: tensor.Float32, asFloat16: tensor.Float16, asBFloat16: tensor.BFloat16,
	asDynamic: tensor.Int8, asStatic: tensor.Int8, asRows: tensor.Int8, asBlocks8: tensor.Int8, asBlocks4: tensor.Int4,
}

func (f format) dtype() tensor.DType { return dtypes[f] }

// formatFor returns the narrowest format that suits the layer.
func (l *layer) formatFor(o Options) format {
	switch {
	case o.To == tensor.BFloat16 || o.To == tensor.Float16:
		return l.half(o.To)
	case l.kind == other || !l.weight.finite():
		return asFloat32
	case l.kind == table:
		return asRows
	case o.Calibrate && !l.inBody: // Eval reaches only the main graph's values
		return asStatic
	case len(l.weight.values) < minWeights || l.depthwise:
		return asFloat32
	case o.To == tensor.Int4 && l.kind == product:
		return asBlocks4
	}
	return asDynamic
}

func (l *layer) half(dtype tensor.DType) format {
	const largestFloat16, largestBFloat16 = 65504, 0x1.fep127
	switch peak := l.weight.peak(); {
	case dtype == tensor.Float16 && peak <= largestFloat16:
		return asFloat16
	case dtype == tensor.BFloat16 && peak <= largestBFloat16:
		return asBFloat16
	}
	return asFloat32
}

// wider returns the next more accurate format after f.
func (l *layer) wider(f format) format {
	switch f {
	case asBlocks4:
		return asBlocks8
	case asDynamic, asStatic, asRows:
		return l.half(tensor.Float16)
	}
	return asFloat32
}
