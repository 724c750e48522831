// Package openvino runs OpenVINO's CPU plugin on Tenon's tensors. The library is loaded at run time, so building needs none.
package openvino

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// Go cannot call a pointer to a C function, so each of these calls one, by the signature in OpenVINO's C API.
typedef struct { int64_t rank; int64_t *dims; } shape;
typedef struct { const char *build, *description; } version;

static const char *last_error(void *f) { return ((const char *(*)(void))f)(); }
static int get_version(void *f, version *v) { return ((int (*)(version *))f)(v); }
static int create(void *f, void **made) { return ((int (*)(void **))f)(made); }
static int act(void *f, void *object) { return ((int (*)(void *))f)(object); }
static int get(void *f, void *object, void **got) { return ((int (*)(void *, void **))f)(object, got); }
static int get_size(void *f, void *object, size_t *got) { return ((int (*)(void *, size_t *))f)(object, got); }
static int get_named(void *f, void *object, char *name, void **got) { return ((int (*)(void *, char *, void **))f)(object, name, got); }
static int reshape(void *f, void *tensor, int64_t rank, int64_t *dims) { return ((int (*)(void *, shape))f)(tensor, (shape){rank, dims}); }
static int configure(void *f, void *core, char *key, char *value) {
	return ((int (*)(void *, const char *, ...))f)(core, "CPU", key, value, NULL);
}
static int compile(void *f, void *core, char *path, void **model) {
	return ((int (*)(void *, char *, const char *, size_t, void **, ...))f)(core, path, "CPU", 0, model);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/tensor"
)

// DefaultLibrary returns where the cache keeps OpenVINO's shared library for C.
func DefaultLibrary() string {
	name := filepath.Join(cases.Cache(), "openvino", "lib", "libopenvino_c.so")
	if found, _ := filepath.Glob(name + "*"); found != nil { // conda-forge's has its version after the name
		return found[0]
	}
	return name
}

// Config says how models run.
type Config struct {
	Threads, Streams int
	// Precision is Float32 or BFloat16. Left to itself, OpenVINO would take bfloat16 wherever the processor has it.
	Precision tensor.DType
}

// Runtime is the library, with its CPU plugin started. Nothing that it makes is freed before the process ends.
type Runtime struct {
	Version string

	core      unsafe.Pointer
	functions struct{ lastError, version, newCore, configure, compile, newRequest, tensor, reshape, size, data, infer unsafe.Pointer }
}

// Load starts OpenVINO.
func Load(library string, config Config) (*Runtime, error) {
	r := new(Runtime)
	if err := r.link(library); err != nil {
		return nil, err
	}
	var version C.version
	var core unsafe.Pointer
	if err := errors.Join(r.check(C.get_version(r.functions.version, &version)), r.check(C.create(r.functions.newCore, &core))); err != nil {
		return nil, err
	}
	r.core = core
	r.Version, _, _ = strings.Cut(C.GoString(version.build), "-")
	precision := "f32"
	if config.Precision == tensor.BFloat16 {
		precision = "bf16"
	}
	for key, value := range map[string]string{
		"INFERENCE_NUM_THREADS": strconv.Itoa(config.Threads), "NUM_STREAMS": strconv.Itoa(config.Streams), "INFERENCE_PRECISION_HINT": precision,
	} {
		if err := r.check(C.configure(r.functions.configure, r.core, cString(key), cString(value))); err != nil {
			return nil, fmt.Errorf("setting %s to %s: %w", key, value, err)
		}
	}
	return r, nil
}

func (r *Runtime) link(library string) error {
	runtime.LockOSThread() // dlerror reads the thread's own state
	defer runtime.UnlockOSThread()
	handle := C.dlopen(cString(library), C.RTLD_NOW)
	if handle == nil {
		return errors.New(C.GoString(C.dlerror()))
	}
	f := &r.functions
	for name, function := range map[string]*unsafe.Pointer{
		"ov_get_last_err_msg":                    &f.lastError,
		"ov_get_openvino_version":                &f.version,
		"ov_core_create":                         &f.newCore,
		"ov_core_set_property":                   &f.configure,
		"ov_core_compile_model_from_file":        &f.compile,
		"ov_compiled_model_create_infer_request": &f.newRequest,
		"ov_infer_request_get_tensor":            &f.tensor,
		"ov_infer_request_infer":                 &f.infer,
		"ov_tensor_set_shape":                    &f.reshape,
		"ov_tensor_get_byte_size":                &f.size,
		"ov_tensor_data":                         &f.data,
	} {
		*function = C.dlsym(handle, cString(name))
		if *function == nil {
			return fmt.Errorf("%s has no function %s, want OpenVINO's library for C", library, name)
		}
	}
	return nil
}

// cString returns a copy in Go's memory, which C may read during one call.
func cString(text string) *C.char {
	return (*C.char)(unsafe.Pointer(&append([]byte(text), 0)[0]))
}

func (r *Runtime) check(status C.int) error {
	if status == 0 {
		return nil
	}
	return fmt.Errorf("status %d: %s", status, strings.Join(strings.Fields(C.GoString(C.last_error(r.functions.lastError))), " "))
}

// Model is a compiled model.
type Model struct {
	*Runtime
	compiled unsafe.Pointer
}

// Open compiles a model's file.
func (r *Runtime) Open(path string) (*Model, error) {
	var compiled unsafe.Pointer
	err := r.check(C.compile(r.functions.compile, r.core, cString(path), &compiled))
	return &Model{r, compiled}, err
}

// Request is a model with its inputs filled in. Each run reuses the outputs of the last.
type Request struct {
	*Runtime
	request unsafe.Pointer
}

// Bind copies the named inputs into a new request.
func (m *Model) Bind(names []string, inputs []*tensor.Tensor) (*Request, error) {
	var request unsafe.Pointer
	if err := m.check(C.get(m.functions.newRequest, m.compiled, &request)); err != nil {
		return nil, err
	}
	r := &Request{m.Runtime, request}
	for k, name := range names {
		if err := r.fill(name, inputs[k]); err != nil {
			return nil, fmt.Errorf("passing %v to OpenVINO as %q: %w", inputs[k], name, err)
		}
	}
	return r, nil
}

func (r *Request) fill(name string, t *tensor.Tensor) error {
	if t.DType() == tensor.String {
		return errors.New("want numbers")
	}
	var input unsafe.Pointer
	if err := r.check(C.get_named(r.functions.tensor, r.request, cString(name), &input)); err != nil {
		return err
	}
	dims := make([]C.int64_t, t.Rank()+1) // so that a scalar's have an address
	for i, d := range t.Dims() {
		dims[i] = C.int64_t(d)
	}
	if err := r.check(C.reshape(r.functions.reshape, input, C.int64_t(t.Rank()), &dims[0])); err != nil {
		return err
	}
	room, err := r.bytesOf(input)
	if err == nil && len(room) != len(t.Bytes()) {
		return fmt.Errorf("it takes %d bytes, want %d", len(room), len(t.Bytes()))
	}
	copy(room, t.Bytes())
	return err
}

func (r *Request) bytesOf(t unsafe.Pointer) ([]byte, error) {
	var size C.size_t
	var data unsafe.Pointer
	if err := r.check(C.get_size(r.functions.size, t, &size)); err != nil || size == 0 {
		return nil, err
	}
	if err := r.check(C.get(r.functions.data, t, &data)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(data), size), nil
}

// Run computes the outputs.
func (r *Request) Run() error { return r.check(C.act(r.functions.infer, r.request)) }

// Output returns the bytes of an output, which the next run overwrites.
func (r *Request) Output(name string) ([]byte, error) {
	var output unsafe.Pointer
	if err := r.check(C.get_named(r.functions.tensor, r.request, cString(name), &output)); err != nil {
		return nil, err
	}
	return r.bytesOf(output)
}
