package onnx

import (
	"reflect"
	"slices"
	"sync"

	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/operator/quant"
	"github.com/tenon/tenon/tensor"
)

// Standard returns the table of ONNX's own operators, by which [Export] writes.
//
// An entry with no Import needs several of Tenon's operators, or differs between opsets. Package
// builtin has those importers, and with them all the others.
func Standard() []Importer { return slices.Clone(table()) }

var table = sync.OnceValue(func() []Importer {
	var plain []Importer
	for _, s := range operator.Standard() {
		entry := direct(reflect.TypeOf(s.Op), "", operator.Name(s.Op))
		if s.Since > exportOpset {
			entry.Export = nil
		}
		plain = append(plain, entry)
	}
	return slices.Concat(plain, structuralEntries(), pointwiseEntries(), movementEntries(), layerEntries(), samplingEntries(), generatorEntries())
})

// exported returns the entry of an operator that needs more than its tags to be written.
func exported[Op operator.Operator](name string, export func(f *Form, n *graph.Node, op Op) bool) Importer {
	return Importer{Name: name, Export: func(n *graph.Node, f *Form) bool {
		op, ok := n.Op.(Op)
		return ok && f.Encode(op) && export(f, n, op)
	}}
}

// twoWay is [exported] for an operator whose tags are enough to read it.
func twoWay[Op operator.Operator](name string, export func(f *Form, n *graph.Node, op Op) bool) Importer {
	return exported(name, export).readBy(Direct[Op]("", name).Import)
}

func (i Importer) readBy(read func(*Node)) Importer {
	i.Import = read
	return i
}

// scalarInputs lists the inputs that ONNX wants with no axis, where Tenon takes any with one element.
var scalarInputs = map[string][]int{
	"Clip": {1, 2}, "CumSum": {1}, "DFT": {1, 2}, "Dropout": {1}, "Pad": {2}, "Range": {0, 1, 2}, "STFT": {1, 3}, "Trilu": {1},
	"SequenceAt": {1}, "SequenceErase": {1}, "SequenceInsert": {2},
	"BlackmanWindow": {0}, "HammingWindow": {0}, "HannWindow": {0}, "MelWeightMatrix": {0, 1, 2, 3, 4}, "OneHot": {1},
}

func structuralEntries() []Importer {
	return []Importer{
		{Name: "Constant", Import: importConstant},
		{Name: "CastLike", Import: importCastLike},
		{Name: "SequenceMap", Import: importSequenceMap},
		{Domain: "ai.onnx.preview.training", Name: "Gradient", Import: importGradient},
		exported("Cast", func(f *Form, _ *graph.Node, op operator.Cast) bool {
			if op.Mode.NoSaturate {
				f.Set("saturate", false)
			}
			return f.Set("to", op.To)
		}).readBy(importCast),
		exported("If", func(f *Form, _ *graph.Node, _ operator.If) bool {
			f.bodies, f.inputs = []string{"then_branch", "else_branch"}, 1
			return true
		}).readBy(importIf),
		exported("Loop", func(f *Form, _ *graph.Node, op operator.Loop) bool {
			f.bodies, f.inputs = []string{"body"}, 2+op.Carried
			return true
		}).readBy(importLoop),
		exported("Scan", func(f *Form, _ *graph.Node, op operator.Scan) bool {
			f.bodies, f.inputs = []string{"body"}, op.Carried+op.Scanned
			if len(op.ReverseIn) > 0 {
				f.Set("scan_input_directions", op.ReverseIn)
			}
			if len(op.ReverseOut) > 0 {
				f.Set("scan_output_directions", op.ReverseOut)
			}
			return f.Set("num_scan_inputs", op.Scanned)
		}).readBy(importScan),
	}
}

func pointwiseEntries() []Importer {
	return []Importer{
		twoWay("Mod", func(_ *Form, n *graph.Node, op operator.Mod) bool { return op.Truncate || !n.Out[0].DType.IsFloat() }),
		exported("HardSwish", func(_ *Form, _ *graph.Node, op operator.HardSwish) bool { return op.Alpha == 1.0/6 && op.Beta == 0.5 }),
		Direct[quant.DynamicQuantizeLinear]("", "DynamicQuantizeLinear"),
		Direct[quant.DequantizeLinear]("", "DequantizeLinear"),
		exported("QuantizeLinear", func(f *Form, n *graph.Node, op quant.QuantizeLinear) bool {
			if op.NoSaturate {
				f.Set("saturate", false)
			}
			if n.Input(2) == nil {
				f.Set("output_dtype", n.Out[0].DType)
			}
			return op.Precision == tensor.Undefined || f.Set("precision", op.Precision)
		}),
	}
}

func movementEntries() []Importer {
	return []Importer{
		exported("Split", func(f *Form, n *graph.Node, _ operator.Split) bool {
			return n.Input(1) != nil || f.Set("num_outputs", len(n.Out))
		}),
		exported("TopK", func(f *Form, _ *graph.Node, op operator.TopK) bool { return f.Set("largest", !op.Smallest) }),
		exported("Unique", func(f *Form, _ *graph.Node, op operator.Unique) bool {
			return f.Set("axis", op.Axis) && f.Set("sorted", op.Sorted)
		}),
		exported("ReverseSequence", func(f *Form, _ *graph.Node, op operator.ReverseSequence) bool {
			return f.Set("batch_axis", !op.BatchFirst) && f.Set("time_axis", op.BatchFirst)
		}),
		exported("Optional", func(f *Form, n *graph.Node, op operator.Optional) bool {
			return n.Input(0) != nil || f.Set("type", op.Type)
		}).readBy(func(n *Node) { n.Emit(operator.Optional{Type: n.Type("type")}, n.In...) }),
	}
}

func samplingEntries() []Importer {
	return []Importer{
		exported("Resize", func(f *Form, n *graph.Node, op operator.Resize) bool {
			return op.Coordinates != "tf_half_pixel_for_nn" && (op.Rounding != "by_scale" || f.roundByScale(op, n.Input(2)))
		}),
		exported("GridSample", func(f *Form, _ *graph.Node, op operator.GridSample) bool {
			return f.choose("mode", op.Mode, "linear", "nearest", "cubic")
		}),
		exported("RoiAlign", func(f *Form, _ *graph.Node, op operator.RoiAlign) bool {
			return f.choose("mode", op.Max, "avg", "max") && f.choose("coordinate_transformation_mode", op.HalfPixel, "output_half_pixel", "half_pixel")
		}),
		exported("MaxRoiPool", func(f *Form, _ *graph.Node, op operator.MaxRoiPool) bool {
			return f.Set("pooled_shape", []int{op.Height, op.Width}) && f.Set("spatial_scale", op.Scale)
		}),
	}
}

// roundByScale finds the one rounding that suits every axis, if there is one.
func (f *Form) roundByScale(op operator.Resize, scales *graph.Value) bool {
	f.drop("nearest_mode")
	if op.Mode != "" && op.Mode != "nearest" {
		return true
	}
	if scales == nil || scales.Const == nil || scales.Len() == 0 {
		return false
	}
	shrinks, grows := slices.Min(scales.Const.Floats()) < 1, slices.Max(scales.Const.Floats()) > 1
	return !(shrinks && grows) && f.choose("nearest_mode", shrinks, "floor", "ceil")
}

func generatorEntries() []Importer {
	return []Importer{
		twoWay("ConstantOfShape", func(f *Form, _ *graph.Node, op operator.ConstantOfShape) bool {
			return op.Value == nil || f.Set("value", op.Value.Reshape(op.Value.Len()))
		}),
		exported("Range", func(_ *Form, n *graph.Node, _ operator.Range) bool {
			return n.Out[0].DType != tensor.Float16 && n.Out[0].DType != tensor.BFloat16
		}),
		exported("Dropout", func(f *Form, _ *graph.Node, _ operator.Dropout) bool {
			f.training = true
			return true
		}),
		exported("RandomUniformLike", func(f *Form, n *graph.Node, op operator.RandomUniform) bool { return f.random(n, op.Seed, true) }),
		exported("RandomNormalLike", func(f *Form, n *graph.Node, op operator.RandomNormal) bool { return f.random(n, op.Seed, true) }),
		exported("Multinomial", func(f *Form, n *graph.Node, op operator.Multinomial) bool { return f.random(n, op.Seed, false) }),
		exported("STFT", func(f *Form, _ *graph.Node, op operator.STFT) bool {
			return f.Set("onesided", op.OneSided) // ONNX's inference of shapes has another default than its schema
		}),
		exported("MelWeightMatrix", func(f *Form, _ *graph.Node, _ operator.MelWeightMatrix) bool {
			return f.Set("output_datatype", tensor.Float64)
		}).readBy(func(n *Node) { emitInOutputDType(n, operator.MelWeightMatrix{}) }),
		cosineWindow("HannWindow", 0.5, -0.5),
		cosineWindow("HammingWindow", 25.0/46, -21.0/46),
		cosineWindow("BlackmanWindow", 0.42, -0.5, 0.08),
	}
}

func (f *Form) random(n *graph.Node, seed operator.Seed, like bool) bool {
	f.like = like
	return f.Set("dtype", n.Out[0].DType) && (!seed.Fixed || f.Set("seed", seed.Value))
}

func cosineWindow(name string, terms ...float64) Importer {
	return exported(name, func(f *Form, _ *graph.Node, op operator.CosineWindow) bool {
		return slices.Equal(terms, op.Terms) && f.Set("output_datatype", tensor.Float64) && f.Set("periodic", op.Periodic)
	}).readBy(func(n *Node) {
		emitInOutputDType(n, operator.CosineWindow{Terms: terms, Periodic: n.Bool("periodic", true)})
	})
}

func emitInOutputDType(n *Node, op operator.Operator) {
	n.Return(n.Cast(n.Apply(op, n.In...), n.DType("output_datatype", tensor.Float32)))
}
