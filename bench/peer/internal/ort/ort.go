// Package ort runs ONNX Runtime on Tenon's tensors.
package ort

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"unsafe"

	binding "github.com/yalue/onnxruntime_go"

	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
)

// DefaultLibrary returns where the cache keeps ONNX Runtime's shared library.
func DefaultLibrary() string { return filepath.Join(cases.Cache(), "libonnxruntime.so.1") }

// Load starts ONNX Runtime, once for the process, and returns its version.
func Load(library string) (version string, err error) {
	binding.SetSharedLibraryPath(library)
	if err := binding.InitializeEnvironment(binding.WithLogLevelFatal()); err != nil {
		return "", err
	}
	return binding.GetVersion(), binding.DisableTelemetry()
}

// Config says what a session computes, and how.
type Config struct {
	Inputs, Outputs []string
	Threads         int
	Plain           bool // turns graph optimisation off
}

// Session is an open model.
type Session struct {
	session *binding.DynamicAdvancedSession
	outputs int
}

// Open opens a model's file.
func Open(path string, config Config) (*Session, error) {
	options, err := binding.NewSessionOptions()
	if err != nil {
		return nil, err
	}
	defer destroy(options)
	if err := options.SetIntraOpNumThreads(config.Threads); err != nil {
		return nil, err
	}
	if config.Plain {
		if err := options.SetGraphOptimizationLevel(binding.GraphOptimizationLevelDisableAll); err != nil {
			return nil, err
		}
	}
	session, err := binding.NewDynamicAdvancedSession(path, config.Inputs, config.Outputs, options)
	return &Session{session, len(config.Outputs)}, err
}

// Close frees the session.
func (s *Session) Close() { destroy(s.session) }

// destroy frees C objects. The binding's error only says that one was freed before.
func destroy[T interface{ Destroy() error }](objects ...T) {
	for _, object := range objects {
		if v := reflect.ValueOf(object); v.IsValid() && !v.IsNil() { // a failed run leaves nil pointers
			_ = object.Destroy()
		}
	}
}

// Call is a session with its inputs bound.
type Call struct {
	session         *binding.DynamicAdvancedSession
	inputs, outputs []binding.Value
	given           map[int]*tensor.Tensor
	ran, fresh      bool // fresh: the outputs cannot be reused
}

// NeedsRoom reports whether the binding cannot allocate an output like t, which Bind must then be given.
func NeedsRoom(t *tensor.Tensor) bool {
	return t.Rank() == 0 || t.DType() == tensor.Float16 || t.DType() == tensor.BFloat16
}

// Bind prepares a call, which shares the memory of the inputs and of the outputs that are given, by position.
func (s *Session) Bind(inputs []*tensor.Tensor, outputs map[int]*tensor.Tensor) (*Call, error) {
	c := &Call{session: s.session, inputs: make([]binding.Value, len(inputs)), outputs: make([]binding.Value, s.outputs), given: outputs}
	if err := errors.Join(pass(c.inputs, slices.All(inputs)), pass(c.outputs, maps.All(outputs))); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func pass(values []binding.Value, tensors iter.Seq2[int, *tensor.Tensor]) (err error) {
	for k, t := range tensors {
		values[k], err = toORT(t)
		if err != nil {
			return fmt.Errorf("passing %v to ONNX Runtime: %w", t, err)
		}
	}
	return nil
}

// Run computes the outputs, into those of the last run where ONNX Runtime allows
// it. It does not if the file declares wrong dims for one.
func (c *Call) Run() error {
	if c.ran && !c.fresh {
		if c.session.Run(c.inputs, c.outputs) == nil {
			return nil
		}
		c.fresh = true
	}
	for k := range c.outputs {
		if c.given[k] == nil {
			destroy(c.outputs[k])
			c.outputs[k] = nil
		}
	}
	c.ran = true
	return c.session.Run(c.inputs, c.outputs)
}

// Output returns the latest run's k'th output. It must be a tensor of rank 1 or more.
func (c *Call) Output(k int) (*tensor.Tensor, error) {
	dims := lists.Convert[int](c.outputs[k].GetShape())
	switch v := c.outputs[k].(type) {
	case *binding.Tensor[float32]:
		return tensor.Of(v.GetData(), dims...), nil
	case *binding.Tensor[float64]:
		return tensor.Of(v.GetData(), dims...), nil
	case *binding.Tensor[int8]:
		return tensor.Of(v.GetData(), dims...), nil
	case *binding.Tensor[uint8]:
		return tensor.Of(v.GetData(), dims...), nil
	case *binding.Tensor[int32]:
		return tensor.Of(v.GetData(), dims...), nil
	case *binding.Tensor[int64]:
		return tensor.Of(v.GetData(), dims...), nil
	case *binding.Tensor[bool]:
		return tensor.Of(v.GetData(), dims...), nil
	case *binding.StringTensor:
		texts, err := v.GetContents()
		return tensor.Of(texts, dims...), err
	}
	return nil, fmt.Errorf("cannot read a %T from ONNX Runtime", c.outputs[k])
}

// Close frees the call's values.
func (c *Call) Close() {
	destroy(c.inputs...)
	destroy(c.outputs...)
}

func toORT(t *tensor.Tensor) (binding.Value, error) {
	shape := binding.Shape(lists.Convert[int64](t.Dims()))
	if texts, err := tensor.Data[string](t); err == nil {
		value, err := binding.NewStringTensor(shape)
		if err != nil {
			return nil, err
		}
		return value, value.SetContents(texts)
	}
	switch {
	case t.Rank() > 0 && t.Len() == 0:
		return binding.NewCustomDataTensor(shape, []byte{0}, binding.TensorElementDataType(t.DType()))
	case t.Rank() > 0:
		return binding.NewCustomDataTensor(shape, t.Bytes(), binding.TensorElementDataType(t.DType()))
	case t.DType() == tensor.Float32:
		return scalar[float32](t.Pointer())
	case t.DType() == tensor.Float64:
		return scalar[float64](t.Pointer())
	case t.DType() == tensor.Int32:
		return scalar[int32](t.Pointer())
	case t.DType() == tensor.Int64:
		return scalar[int64](t.Pointer())
	case t.DType() == tensor.Bool:
		return scalar[bool](t.Pointer())
	}
	return nil, fmt.Errorf("no scalar of %v can be passed", t.DType())
}

func scalar[T binding.TensorData](p unsafe.Pointer) (binding.Value, error) {
	return binding.NewScalar(*(*T)(p))
}
