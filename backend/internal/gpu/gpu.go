package gpu

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// device is a target, with the programs that suit it.
type device struct {
	target Target
	traits Traits
	catalog
}

// Kernels returns the kernels for a target, in order of preference. It builds no program.
func Kernels(target Target) []backend.Kernel {
	d := &device{target: target, traits: traitsOf(target)}
	d.catalog = catalogOf(d.traits)
	return slices.Concat(
		elementwiseKernels(d),
		conversionKernels(d),
		movementKernels(d),
		gatherKernels(d),
		reductionKernels(d),
		rowKernels(d),
		linearKernels(d),
		codeKernels(d),
		convKernels(d),
		poolKernels(d),
		resizeKernels(d),
		attentionKernels(d),
	)
}

// The dtypes of families of kernels.
var (
	floats   = []tensor.DType{tensor.Float32, tensor.Float16}
	integers = []tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int32, tensor.Uint32, tensor.Int64}
	bools    = []tensor.DType{tensor.Bool}
	anyDType = []tensor.DType{tensor.Undefined}
)

// kernel is an operator on a device. One serves all its dtypes, since programs are told of those by parameters.
type kernel struct {
	backend.Sig[operator.Operator, func()]
	op      operator.Operator // only its type counts
	device  *device
	name    string
	bind    func(op operator.Operator, p *plan)
	refuses func(op operator.Operator, n *backend.Node) (reason string) // nil if dtypes alone decide
}

//go:noinline
func define[Op operator.Operator](d *device, name string, bind func(Op, *plan)) kernel {
	var op Op
	return kernel{op: op, device: d, name: name, bind: func(op operator.Operator, p *plan) { bind(op.(Op), p) }}
}

// unless returns the kernel, declining at load the nodes for which refuses gives a reason.
func (k kernel) unless(refuses func(operator.Operator, *backend.Node) string) kernel {
	k.refuses = refuses
	return k
}

func (k kernel) Name() string { return k.name }

func (k kernel) Load(op operator.Operator, n *backend.Node) (backend.Binder[operator.Operator], error) {
	for _, v := range slices.Concat(n.In, n.Out) {
		if v.Present() && (v.Kind != operator.KindTensor || v.DType == tensor.String || v.DType.Size() > 8) {
			return nil, backend.Decline(v.String() + " is not a tensor of elements of at most 8 bytes")
		}
	}
	if k.refuses != nil {
		if reason := k.refuses(op, n); reason != "" {
			return nil, backend.Decline(reason)
		}
	}
	return k, nil
}

func (k kernel) Bind(op operator.Operator, n *backend.Node) (backend.Step, error) {
	p := &plan{Node: n, device: k.device}
	for _, values := range [][]operator.Info{n.In, n.Out} {
		for _, v := range values {
			p.limit(v.Len())
		}
	}
	if p.err == nil {
		k.bind(op, p)
	}
	return p.step()
}

// forward gives the kernel a key for each dtype that the signature's T may be.
func (k kernel) forward(dtypes ...tensor.DType) []backend.Kernel {
	return k.keyed(backend.Shared{k}.Forward(k.op)[0], dtypes)
}

// backward is forward for a kernel that computes the operator's gradient.
func (k kernel) backward(dtypes ...tensor.DType) []backend.Kernel {
	return k.keyed(backend.Shared{k}.Backward(k.op)[0], dtypes)
}

// keyed gives any other type variable the dtype of T, unless its parameter only decides dims.
func (k kernel) keyed(untyped backend.Kernel, dtypes []tensor.DType) []backend.Kernel {
	in, out, _ := k.op.Signature().Parse() // the registrar reports a bad signature
	list := make([]backend.Kernel, len(dtypes))
	for i, dtype := range dtypes {
		key := func(params operator.Params) []tensor.DType {
			types := make([]tensor.DType, len(params))
			for at, param := range params {
				types[at] = param.DType
				if param.Variable == "T" || param.Variable != "" && !param.Shaping {
					types[at] = dtype
				}
			}
			return types
		}
		list[i] = untyped
		list[i].In, list[i].Out = key(in), key(out)
	}
	return list
}

// narrow reports whether a value is stored as float16.
func narrow(v operator.Info) bool { return v.DType == tensor.Float16 }
