// Package tensor holds the values that models read and write.
//
// A [Tensor] is a dense, row-major array of one [DType]. [Of] wraps a Go slice
// without copying it, and [Data] gives the elements back:
//
//	image := tensor.Of(pixels, 1, 3, 224, 224)
//	scores, err := tensor.Data[float32](out["scores"])
//
// Constructors never panic: a tensor whose data does not fit its dims carries
// the fault, which [Tensor.Err], [Data] and a model's run all report.
//
// Models may also take and give a [Sequence], a [Map] or an [Optional]; all four
// are a [Value]. [Cast] converts between dtypes as ONNX does, and [Dim] describes
// a size that is not known until a model runs, such as batch*12.
package tensor
