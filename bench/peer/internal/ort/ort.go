// Package ort runs ONNX Runtime on Tenon's tensors.
package ort

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"unsafe"

	binding "github.com/yalue/onnxruntime_go"

	"github.com/tenon/tenon"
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
	rooms           map[int]Room
	ran, fresh      bool // fresh: the outputs cannot be reused
}

// Room describes an output that the binding cannot allocate.
type Room struct {
	DType tensor.DType
	Dims  []int
}

// Rehearse runs a model in Tenon, and returns what [Session.Bind] takes for the same run.
func Rehearse(model *tenon.Model, in tenon.Values) (inputs []*tensor.Tensor, rooms map[int]Room, err error) {
	for _, port := range model.Inputs() {
		t, ok := in[port.Name].(*tensor.Tensor)
		if !ok {
			return nil, nil, fmt.Errorf("input %q is %v, want a tensor", port.Name, in[port.Name])
		}
		inputs = append(inputs, t)
	}
	out, err := model.Run(context.Background(), in)
	rooms = map[int]Room{}
	for k, port := range model.Outputs() {
		if t, ok := out[port.Name].(*tensor.Tensor); ok && (t.Rank() == 0 || t.DType() == tensor.Float16 || t.DType() == tensor.BFloat16) {
			rooms[k] = Room{t.DType(), t.Dims()}
		}
	}
	return inputs, rooms, err
}

// Bind prepares a call, which shares the memory of the inputs. The rooms are by the position of their outputs.
func (s *Session) Bind(inputs []*tensor.Tensor, rooms map[int]Room) (_ *Call, err error) {
	c := &Call{session: s.session, inputs: make([]binding.Value, len(inputs)), outputs: make([]binding.Value, s.outputs), rooms: rooms}
	pass := func(t *tensor.Tensor) binding.Value {
		value, refusal := toORT(t)
		if refusal != nil {
			err = errors.Join(err, fmt.Errorf("passing %v to ONNX Runtime: %w", t, refusal))
		}
		return value
	}
	for k, t := range inputs {
		c.inputs[k] = pass(t)
	}
	for k, room := range rooms {
		c.outputs[k] = pass(tensor.New(room.DType, room.Dims...))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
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
		if _, given := c.rooms[k]; !given {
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
