package scheduler

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/internal/pool"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/scheduler/internal/weights"
	"github.com/tenon/tenon/tensor"
)

// precisionOf returns the precision of a node with these inputs. One that the file has in bfloat16 has asked for it.
func (p *planner) precisionOf(in []operator.Info) tensor.DType {
	if len(in) > 0 && in[0].DType == tensor.BFloat16 {
		return tensor.BFloat16
	}
	return p.settings.precision
}

// load loads a kernel, which has this rank among the candidates, or takes it as another plan has loaded it.
func (p *planner) load(op operator.Operator, choice registrar.Choice, rank int, precision tensor.DType, in, out []operator.Info) (*weights.Weight, *backend.Requests, error) {
	shares := p.mayShare(choice, in)
	name := choice.Name + " " + precision.String()
	if shares && p.first != nil {
		return p.loadShared(op, choice, precision, weights.NewLoading(name, rank, in, out), in, out)
	}
	w, requests, err := p.loadInto(p.settings.weights, op, choice, precision, in, out)
	if err != nil {
		return nil, nil, err
	}
	p.used.onHeap += requests.Reserved
	if shares && w.Bytes > 0 {
		p.offerKernel(w, weights.NewLoading(name, rank, in, out), in, requests.Unpackers)
	}
	return w, requests, nil
}

func (p *planner) loadInto(store *memory.Store, op operator.Operator, choice registrar.Choice, precision tensor.DType, in, out []operator.Info) (*weights.Weight, *backend.Requests, error) {
	var largest pool.Region
	allocate := func(size int) []byte {
		data := store.Allocate(size)
		if size > largest.Bytes {
			largest = pool.RegionOf(data)
		}
		return data
	}
	node, requests := backend.NewNode(in, out, backend.NodeConfig{Threads: p.settings.threads, Precision: precision, Weights: allocate})
	before := store.Size()
	kernel, err := choice.Load(op, node)
	bytes := store.Size() - before + requests.Reserved
	return &weights.Weight{Op: op, Kernel: kernel, Released: requests.Released, Bytes: bytes, Largest: largest}, requests, err
}

// mayShare admits Tenon's own kernels on the host, unless a constant is of strings, whose bytes are not its contents.
func (p *planner) mayShare(choice registrar.Choice, in []operator.Info) bool {
	return !p.folding && p.Devices[choice.Backend] == nil && !p.custom.keys[keyOf(choice.Entry)] &&
		!slices.ContainsFunc(in, func(info operator.Info) bool { return info.Const != nil && info.DType == tensor.String })
}

func (p *planner) loadShared(op operator.Operator, choice registrar.Choice, precision tensor.DType, l weights.Loading, in, out []operator.Info) (*weights.Weight, *backend.Requests, error) {
	for i, info := range in {
		if info.Const != nil {
			l.Hash(i, info.Const.Bytes())
		}
	}
	key := l.Key()
	if w := p.findShared(key, op); w != nil {
		return w, &backend.Requests{Released: w.Released}, nil
	}
	w, requests, err := p.loadInto(p.heap(), op, choice, precision, in, out)
	if err == nil && w.Bytes > 0 {
		w.Key = key
		p.addShared(w)
	}
	return w, requests, err
}

// heap returns a store whose memory lasts for as long as it is held.
func (c *compiler) heap() *memory.Store {
	if c.Allocate != nil {
		return &memory.Store{Source: c.Allocate}
	}
	return &memory.Store{Source: memory.OnHeap}
}

// typedAs returns values, and their constants, in the dtypes of a kernel.
func typedAs(infos []operator.Info, dtypes []tensor.DType) []operator.Info {
	typed := slices.Clone(infos)
	for i, info := range infos {
		typed[i].DType = dtypes[i]
		if info.Const != nil {
			typed[i].Const = castConstant(info.Const, dtypes[i])
		}
	}
	return typed
}
