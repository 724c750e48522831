package onnx

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// infoOf converts a declared type. Its dims may be symbols only if seen, the
// names that the type has used, is not nil: files repeat one name for unrelated dims.
func infoOf(proto *pb.Type, seen map[string]bool) (operator.Info, error) {
	if proto == nil || proto.Kind == pb.TypeNone {
		return operator.Info{}, errors.New("it has no type")
	}
	if proto.Kind != pb.TypeSequence && proto.Kind != pb.TypeOptional && !proto.DType.Valid() {
		return operator.Info{}, fmt.Errorf("its dtype, number %d, is not supported", proto.DType)
	}
	if proto.Kind == pb.TypeTensor || proto.Kind == pb.TypeSparse {
		return tensorInfo(proto, seen), nil
	}
	elem, err := infoOf(proto.Elem, nil)
	if elem.Kind == operator.KindTensor {
		elem = operator.Unranked(elem.DType) // nothing checks the dims of what a container holds
	}
	switch proto.Kind {
	case pb.TypeSequence:
		return operator.SequenceOf(elem), err
	case pb.TypeOptional:
		return operator.OptionalOf(elem), err
	}
	return operator.MapOf(proto.DType, elem), err
}

func tensorInfo(proto *pb.Type, seen map[string]bool) operator.Info {
	if !proto.Ranked {
		return operator.Unranked(proto.DType)
	}
	info := operator.UnknownDims(proto.DType, len(proto.Dims))
	for i, d := range proto.Dims {
		switch {
		case d.HasValue && d.Value >= 0:
			info.Shape[i] = tensor.Fixed(clampInt(d.Value))
		case seen != nil && d.Param != "" && !strings.HasPrefix(d.Param, "?") && !seen[d.Param]:
			info.Shape[i], seen[d.Param] = tensor.Symbol(d.Param), true
		}
	}
	return info
}

func withoutSymbols(info operator.Info) operator.Info {
	info.Shape = slices.Clone(info.Shape)
	for i, d := range info.Shape {
		if _, fixed := d.Int(); !fixed {
			info.Shape[i] = tensor.Unknown()
		}
	}
	return info
}

// withHints describes an output for people: the file's own dims, which may be
// stale, fill in only what inference could not name.
func withHints(info operator.Info, declared *pb.Type) operator.Info {
	hint, err := infoOf(declared, map[string]bool{})
	if info.Kind != operator.KindTensor {
		return info
	}
	if !info.Ranked() && err == nil {
		return hint.As(info.DType)
	}
	info.Shape = slices.Clone(info.Shape)
	for i, d := range info.Shape {
		if !strings.Contains(d.String(), "?") {
			continue
		}
		info.Shape[i] = tensor.Unknown()
		if hint.Rank() == info.Rank() {
			if _, named := hint.Shape[i].Name(); named {
				info.Shape[i] = hint.Shape[i]
			}
		}
	}
	return info
}
