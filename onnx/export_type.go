package onnx

import (
	"strings"

	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// lastDType is the newest of those that [exportOpset] has.
const lastDType = tensor.Float4E2M1

func (e *exporter) checkDType(value string, dtype tensor.DType) {
	if dtype > lastDType {
		e.failf("the value %q is %v, want a dtype that opset %d has", value, dtype, exportOpset)
	}
}

func (e *exporter) declare(port Port) *pb.ValueInfo {
	e.checkDType(port.Name, port.Type.DType)
	return &pb.ValueInfo{Name: port.Name, Type: typeOf(port.Type)}
}

func typeOf(info operator.Info) *pb.Type {
	switch info.Kind {
	case operator.KindSequence:
		return &pb.Type{Kind: pb.TypeSequence, Elem: typeOf(*info.Elem)}
	case operator.KindOptional:
		return &pb.Type{Kind: pb.TypeOptional, Elem: typeOf(*info.Elem)}
	case operator.KindMap:
		return &pb.Type{Kind: pb.TypeMap, DType: info.DType, Elem: typeOf(*info.Elem)}
	}
	t := &pb.Type{Kind: pb.TypeTensor, DType: info.DType, Ranked: info.Ranked()}
	for _, d := range info.Shape {
		size, fixed := d.Int()
		dim := pb.Dim{Value: int64(size), HasValue: fixed}
		if name, ok := d.Name(); ok && !strings.HasPrefix(name, "?") {
			dim.Param = name
		}
		t.Dims = append(t.Dims, dim)
	}
	return t
}
