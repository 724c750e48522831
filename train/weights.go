package train

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"unsafe"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator/descent"
	"github.com/tenon/tenon/tensor"
)

// choose settles which inputs and weights get a gradient, and copies those weights.
func (p *program) choose(d draft, r request) error {
	m, err := d.Import(r.loss.Of, nil)
	if err != nil {
		return err
	}
	s := surveyOf(m)
	var rare []string
	for _, in := range m.Graph.Inputs {
		if !r.training {
			rare = append(rare, in.Name)
		}
	}
	added, err := r.loss.extend(&graph.Builder{Graph: m.Graph, Name: "loss"}, m.Graph.Outputs)
	if err == nil {
		err = p.takeIn(&s, added, m.Graph.Inputs)
	}
	if err != nil {
		return err
	}
	p.readers, rare = s.readers(), slices.AppendSeq(rare, maps.Keys(s.named))
	if len(r.chosen) == 0 {
		r.chosen = []string{"*"}
	}
	chosen, err := p.readers.match(r.chosen, s.learnable(), rare)
	if err != nil {
		return err
	}
	frozen, err := p.readers.match(r.frozen, slices.AppendSeq(slices.Clone(s.made), maps.Keys(s.weights)), rare)
	if err != nil {
		return fmt.Errorf("in Frozen, %w", err)
	}
	if r.training && len(s.made) > 0 && !slices.ContainsFunc(s.made, func(name string) bool { return chosen[name] || frozen[name] }) {
		return fmt.Errorf("the loss makes the weights %q, and none would be trained; name them in Weights, or else in Frozen", s.made)
	}
	maps.DeleteFunc(chosen, func(name string, _ bool) bool { return frozen[name] })
	p.chosen = slices.Sorted(maps.Keys(chosen))
	if len(chosen) == 0 {
		return errors.New("every chosen weight is frozen, want one to train")
	}
	held := slices.DeleteFunc(slices.Clone(p.chosen), func(name string) bool { return s.named[name] == nil })
	for _, name := range s.statistics() {
		if r.training && !frozen[name] && !chosen[name] {
			held = append(held, name)
		}
	}
	if at := slices.IndexFunc(held, func(name string) bool { return s.ambiguous[name] }); at >= 0 {
		return fmt.Errorf("two weights are named %q, want a name for each", held[at])
	}
	if err := checkRoom(d, s, held, 1+r.moments); err != nil {
		return err
	}
	for _, name := range held {
		p.weights[name] = &descent.Weight{Name: name, Value: p.copyOf(d, s.named[name].Const), Statistic: !chosen[name]}
	}
	p.frozenSum = p.sumFrozen(d, s)
	p.hasHead = len(added.marked) > 0 || slices.ContainsFunc(held, p.madeByLoss)
	return nil
}

// takeIn adds to a survey the weights that the loss makes.
func (p *program) takeIn(s *survey, added extension, inputs []*graph.Value) error {
	p.firstValues = map[string]*tensor.Tensor{}
	for _, v := range added.weights {
		if s.named[v.Name] != nil || slices.ContainsFunc(inputs, func(in *graph.Value) bool { return in.Name == v.Name }) {
			return fmt.Errorf("the loss makes the weight %q, whose name is taken; want a new name", v.Name)
		}
		s.named[v.Name], p.firstValues[v.Name] = v, v.Const
		if !isSetting(v) {
			s.made = append(s.made, v.Name)
		}
	}
	return nil
}

// checkRoom holds the copies of weights to the limit on memory, since a small sparse one can be vast.
func checkRoom(d draft, s survey, names []string, copies int) error {
	within, err := d.Config.Limits.WithDefaults()
	if err != nil {
		return err
	}
	var size int64
	for _, name := range names {
		size += int64(s.named[name].Len()) * int64(trainedAs(s.named[name].DType).Size())
	}
	return within.Allowance().Check("the chosen weights and their moments", size*int64(copies))
}

// trainedAs returns the dtype of a weight's copy. In a narrower one, small updates would round to nothing.
func trainedAs(dtype tensor.DType) tensor.DType {
	if dtype == tensor.Float64 {
		return dtype
	}
	return tensor.Float32
}

func (p *program) zeros(dtype tensor.DType, dims []int) *tensor.Tensor {
	count, _ := tensor.Count(dims) // they are a tensor's
	if count == 0 {
		return tensor.New(dtype, dims...)
	}
	return tensor.Wrap(dtype, unsafe.Pointer(&p.memory.Allocate(count * dtype.Size())[0]), slices.Clone(dims))
}

func (p *program) copyOf(d draft, t *tensor.Tensor) *tensor.Tensor {
	defer d.evict(t)
	own := p.zeros(trainedAs(t.DType()), t.Dims())
	if t.DType() != own.DType() {
		t, _ = tensor.Cast(t, own.DType()) // widening a float cannot fail
	}
	copy(own.Bytes(), t.Bytes())
	return own
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sumFrozen returns a checksum of the weights that are not trained, which tells this model from others of its shape.
func (p *program) sumFrozen(d draft, s survey) (sum uint32) {
	for _, name := range slices.Sorted(maps.Keys(s.weights)) {
		if t := s.weights[name].Const; p.weights[name] == nil {
			sum = crc32.Update(crc32.Update(sum, castagnoli, []byte(name)), castagnoli, t.Bytes())
			d.evict(t)
		}
	}
	return sum
}
