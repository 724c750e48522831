package gpu

import (
	"slices"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/strided"
	"github.com/tenon/tenon/internal/lists"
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
		linearKernels(d),
		codeKernels(d),

		define(d, "convert", bindCast).unless(refuseCast).forward(anyDType...),
		define(d, "progression", bindRange).forward(tensor.Float32),
		define(d, "fill", bindConstantOfShape).forward(anyDType...),

		defineAll(d, "view", bindView, operator.Identity{}, operator.Reshape{}, operator.Flatten{}, operator.Squeeze{}, operator.Unsqueeze{}).forward(anyDType...),
		defineAll(d, "move", bindStrided, strided.Operators()...).forward(anyDType...),
		define(d, "move", bindConcat).forward(anyDType...),
		define(d, "move", bindSplit).forward(anyDType...),
		define(d, "pad", bindPad).forward(anyDType...),
		define(d, "choose", bindWhere).forward(anyDType...),
		define(d, "move", bindGather).forward(anyDType...),
		define(d, "move", bindGatherElements).forward(anyDType...),

		reducing[operator.ReduceSum](d, fold{}),
		reducing[operator.ReduceMean](d, fold{means: true}),
		reducing[operator.ReduceProd](d, fold{how: byProduct}),
		reducing[operator.ReduceMax](d, fold{how: byMost}),
		reducing[operator.ReduceMin](d, fold{how: byLeast}),
		reducing[operator.ReduceSumSquare](d, fold{squares: true}),
		reducing[operator.ReduceL2](d, fold{squares: true, roots: true}),
		poolingPlanes[operator.GlobalAveragePool](d, fold{means: true}),
		poolingPlanes[operator.GlobalMaxPool](d, fold{how: byMost}),

		define(d, "softmax", func(op operator.Softmax, p *plan) { p.softmax(op.Axis, false) }).forward(floats...),
		define(d, "softmax", func(op operator.LogSoftmax, p *plan) { p.softmax(op.Axis, true) }).forward(floats...),
		define(d, "extremum", func(op operator.ArgMax, p *plan) { p.findExtremum(op, byMost) }).forward(floats...),
		define(d, "extremum", func(op operator.ArgMin, p *plan) { p.findExtremum(operator.ArgMax(op), byLeast) }).forward(floats...),
		define(d, "normalize", func(op operator.LayerNorm, p *plan) { p.normalizeLast(op.Axis, op.Epsilon, true) }).forward(floats...),
		define(d, "normalize", func(op operator.RMSNorm, p *plan) { p.normalizeLast(op.Axis, op.Epsilon, false) }).forward(floats...),
		define(d, "normalize", bindGroupNorm).forward(floats...),

		define(d, "convolve", bindConv).unless(refuseVolumes).forward(floats...),
		define(d, "convolve", bindConvTranspose(false)).unless(refuseUnsafeWeights).forward(floats...),
		define(d, "direct", bindConvTranspose(true)).unless(refuseVolumes).forward(floats...),
		define(d, "convolve", bindConvGradient).unless(refuseVolumes).backward(floats...),

		defineAll(d, "pool", bindPool, operator.MaxPool{}).unless(refuseMaxPool).forward(floats...),
		defineAll(d, "pool", bindPool, operator.AveragePool{}).unless(refuseVolumes).forward(floats...),
		defineAll(d, "pool", bindPoolGradient, operator.MaxPool{}, operator.AveragePool{}).unless(refuseVolumes).backward(floats...),
		define(d, "resample", bindResize).forward(floats...),

		define(d, "attend", bindAttention).forward(floats...),
		define(d, "rotate", bindRotaryEmbedding).forward(floats...),
		define(d, "move", bindWriteCache).forward(floats...),
	)
}

// The dtypes of families of kernels.
var (
	floats   = []tensor.DType{tensor.Float32, tensor.Float16}
	integers = []tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16, tensor.Int32, tensor.Uint32, tensor.Int64}
	bools    = []tensor.DType{tensor.Bool}
	anyDType = []tensor.DType{tensor.Undefined}
)

// kernel is some operators on a device. One serves all their dtypes, since programs are told of those by parameters.
type kernel struct {
	backend.Sig[operator.Operator, func()]
	ops     []operator.Operator // only their types count
	device  *device
	name    string
	bind    func(op operator.Operator, p *plan)
	refuses func(op operator.Operator, n *backend.Node) (reason string) // nil if dtypes alone decide
}

//go:noinline
func define[Op operator.Operator](d *device, name string, bind func(Op, *plan)) kernel {
	var op Op
	return defineAll(d, name, func(op operator.Operator, p *plan) { bind(op.(Op), p) }, op)
}

func defineAll(d *device, name string, bind func(operator.Operator, *plan), ops ...operator.Operator) kernel {
	return kernel{ops: ops, device: d, name: name, bind: bind}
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
	return k.keyed(backend.Shared{k}.Forward(k.ops...), dtypes)
}

// backward is forward for a kernel that computes the operator's gradient.
func (k kernel) backward(dtypes ...tensor.DType) []backend.Kernel {
	return k.keyed(backend.Shared{k}.Backward(k.ops...), dtypes)
}

// keyed returns a copy of each operator's kernel for each dtype.
func (k kernel) keyed(untyped []backend.Kernel, dtypes []tensor.DType) (list []backend.Kernel) {
	for i, typed := range untyped {
		in, out, _ := k.ops[i].Signature().Parse() // the registrar reports a bad signature
		for _, dtype := range dtypes {
			typed.In, typed.Out = dtypesOf(in, dtype), dtypesOf(out, dtype)
			list = append(list, typed)
		}
	}
	return list
}

// dtypesOf gives T a dtype, and any other type variable the same, unless its parameter only decides dims.
func dtypesOf(params operator.Params, t tensor.DType) []tensor.DType {
	return lists.Map(params, func(p operator.Param) tensor.DType {
		if p.Variable == "T" || p.Variable != "" && !p.Shaping {
			return t
		}
		return p.DType
	})
}

// narrow reports whether a value is stored as float16.
func narrow(v operator.Info) bool { return v.DType == tensor.Float16 }
