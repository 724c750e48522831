package generate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

// The inputs that are no part of the cache.
const (
	idsName       = "input_ids"
	embedsName    = "inputs_embeds"
	maskName      = "attention_mask"
	positionsName = "position_ids"
	cacheSwitch   = "use_cache_branch" // by which a merged decoder picks its branch
)

// inputs is those of one sequence, in memory that serves from run to run.
type inputs struct {
	*network
	values  tenon.Values
	buffers []buffer // by port

	// For the embedding model:
	ids               buffer
	embedIn, embedOut tenon.Values
}

// buffer holds an input as int64, and as the graph takes it if that differs.
type buffer struct {
	ints tensor.Tensor
	ones int // how many it starts with, if it is a mask
	caster
}

func (n *network) newInputs() *inputs {
	in := &inputs{network: n, values: tenon.Values{}, buffers: make([]buffer, len(n.ports))}
	if n.embedder != nil {
		in.embedIn, in.embedOut = maps.Clone(n.embedder.noFeatures), tenon.Values{}
	}
	return in
}

// of returns the inputs for running some tokens after so many that are in the cache.
func (in *inputs) of(ctx context.Context, tokens []int64, past int) (tenon.Values, error) {
	clear(in.values)
	if past == 0 {
		maps.Copy(in.values, in.emptyCache)
	}
	for i, p := range in.ports {
		b := &in.buffers[i]
		switch p.Name {
		case embedsName:
			embeds, err := in.embed(ctx, tokens)
			if err == nil {
				in.values[p.Name], err = b.as(p.Type.DType, embeds)
			}
			if err != nil {
				return nil, fmt.Errorf("embedding the tokens: %w", err)
			}
			continue
		case idsName:
			copy(b.resize(1, len(tokens)), tokens)
		case maskName:
			b.setOnes(past + len(tokens))
		case positionsName:
			b.setPositions(p, in.firstPosition+past, len(tokens))
		case cacheSwitch:
			b.setSole(p, int64(min(past, 1)))
		default: // the number of logits to keep
			b.setSole(p, 1)
		}
		t, err := b.as(p.Type.DType, &b.ints)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", p.Name, err)
		}
		in.values[p.Name] = t
	}
	return in.values, nil
}

func (in *inputs) embed(ctx context.Context, tokens []int64) (*tensor.Tensor, error) {
	e := in.embedder
	copy(in.ids.resize(1, len(tokens)), tokens)
	ids, err := in.ids.as(e.ids.Type.DType, &in.ids.ints)
	if err != nil {
		return nil, err
	}
	in.embedIn[e.ids.Name] = ids
	if err := e.model.RunInto(ctx, in.embedIn, in.embedOut); err != nil {
		return nil, err
	}
	embeds, ok := in.embedOut[e.output].(*tensor.Tensor)
	if !ok {
		return nil, fmt.Errorf("output %q is %v, want a tensor", e.output, in.embedOut[e.output])
	}
	return embeds, nil
}

func (b *buffer) resize(dims ...int) []int64 {
	b.ints.Resize(tensor.Int64, dims...)
	elements, _ := tensor.Data[int64](&b.ints)
	return elements
}

func (b *buffer) setOnes(length int) {
	if length > b.ones {
		b.ones = 2 * length
		elements := b.resize(1, b.ones)
		for i := range elements {
			elements[i] = 1
		}
	}
	b.resize(1, length) // which keeps the storage, as it is
}

// setPositions gives a text the same positions along each axis of a model that also numbers the rows and columns of images.
func (b *buffer) setPositions(p tenon.Port, first, count int) {
	var positions []int64
	if p.Type.Rank() == 3 {
		positions = b.resize(sizeOf(p.Type.Shape[0]), 1, count)
	} else {
		positions = b.resize(1, count)
	}
	for i := range positions {
		positions[i] = int64(first + i%count)
	}
}

func (b *buffer) setSole(p tenon.Port, value int64) {
	if b.ints.Len() == 0 {
		b.resize(slices.Repeat([]int{1}, len(p.Type.Shape))...)
	}
	b.resize(b.ints.Dims()...)[0] = value
}

// caster converts tensors of one dtype to one other, each into the memory of the one before.
type caster struct {
	cast   tensor.CastFunc
	result tensor.Tensor
}

func (c *caster) as(dtype tensor.DType, t *tensor.Tensor) (_ *tensor.Tensor, err error) {
	if t.DType() == dtype {
		return t, nil
	}
	if c.cast == nil {
		c.cast, err = tensor.Caster(t.DType(), dtype, tensor.CastMode{})
		if err != nil {
			return nil, err
		}
	}
	if c.result.Capacity() < t.Len()*dtype.Size() {
		c.result.Resize(dtype, 2*t.Len())
	}
	c.result.Resize(dtype, t.Dims()...)
	return &c.result, c.cast(c.result.Pointer(), t.Pointer(), t.Len())
}
