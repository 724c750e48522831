package gpu

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// storages lists the dtypes that kernels convert, in the order of integers.cl.
var storages = slices.Concat(bools, integers, floats, []tensor.DType{tensor.BFloat16})

func storageOf(dtype tensor.DType) int { return slices.Index(storages, dtype) }

func refuseCast(of operator.Operator, n *backend.Node) string {
	op := of.(operator.Cast)
	from := n.In[0].DType
	roundsTwice := op.To == tensor.BFloat16 && from.IsInteger() && from.Size() > 2
	if from != op.To && (storageOf(from) < 0 || storageOf(op.To) < 0 || roundsTwice) {
		return fmt.Sprintf("it does not convert %v to %v", from, op.To)
	}
	return ""
}

type conversion struct{ count, from, to int }

func bindCast(op operator.Cast, p *plan) {
	switch x := p.In[0]; {
	case x.DType == op.To:
		p.View(0, 0, 0)
	case slices.Contains(floats, x.DType) && slices.Contains(floats, op.To):
		p.mapInputs(doActivate, operator.Activation{})
	default:
		params := conversion{x.Len(), storageOf(x.DType), storageOf(op.To)}
		p.launchItems(integersProgram, "convert", x.Len(), params, spans{in(0)}, spans{out(0)})
	}
}

type progression struct {
	count        int
	start, delta float32
}

// bindRange serves floats alone, since integers that depend only on dims are computed on the host.
func bindRange(_ operator.Range, p *plan) {
	start, _ := p.In[0].Float()
	delta, _ := p.In[2].Float()
	params := progression{p.Out[0].Len(), float32(start), float32(delta)}
	p.launchItems(integersProgram, "progression", params.count, params, nil, spans{out(0)})
}

// patternWords keeps a pattern within the 1024 bytes of arguments that every device takes.
const patternWords = 224

type pattern struct {
	start, count, size int
	period             divisor
	words              [patternWords]uint32
}

func bindConstantOfShape(op operator.ConstantOfShape, p *plan) {
	var value [8]byte
	if op.Value != nil {
		copy(value[:], op.Value.Bytes())
	}
	size := p.Out[0].DType.Size()
	words := ceilDiv(size, 4)
	params := pattern{count: p.Out[0].Len() * words, size: size / words, period: divisor(words)}
	params.words[0], params.words[1] = binary.LittleEndian.Uint32(value[:]), binary.LittleEndian.Uint32(value[4:])
	p.launchItems(moveProgram, "fill", params.count, params, nil, spans{out(0)})
}

// table returns scratch that holds these words. They travel as arguments, since a step can only launch work.
func (p *plan) table(words []uint32) span {
	table := p.scratch(len(words))
	for start := 0; start < len(words); start += patternWords {
		params := pattern{start: start, size: 4, period: patternWords}
		params.count = copy(params.words[:], words[start:])
		p.launchItems(moveProgram, "fill", params.count, params, nil, spans{table})
	}
	return table
}
