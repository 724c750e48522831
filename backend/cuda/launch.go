//go:build cuda

package cuda

// These calls are in C because gorgonia.org/cu passes no argument above 8 bytes, and cannot launch a graph. Its
// copies take an untyped pointer, for which cgo panics if the bytes are part of a Go object that holds pointers.

/*
#cgo linux CFLAGS: -I/usr/local/cuda/include -I/opt/cuda/include
#cgo linux LDFLAGS: -L/usr/local/cuda/lib64/stubs -L/opt/cuda/lib64/stubs
#cgo LDFLAGS: -lcuda
#include <cuda.h>

typedef struct {
	CUfunction function;
	unsigned groups, group, spans;
} grid;

// The arguments are a word for each span and then a struct, which the driver copies before a call returns.
#define ARGUMENTS(g, words) \
	void *arguments[g.spans + 1]; \
	for (unsigned i = 0; i <= g.spans; i++) arguments[i] = &words[i]

static CUresult launch(CUstream stream, grid g, CUdeviceptr *words) {
	ARGUMENTS(g, words);
	return cuLaunchKernel(g.function, g.groups, 1, 1, g.group, 1, 1, 0, stream, arguments, NULL);
}

// A copy may use the host's bytes until the stream has been waited for.
static CUresult write_bytes(CUstream stream, CUdeviceptr to, const uint8_t *from, size_t size) {
	CUresult result = cuMemcpyHtoDAsync(to, from, size, stream);
	return result ? result : cuStreamSynchronize(stream);
}

static CUresult read_bytes(CUstream stream, uint8_t *to, CUdeviceptr from, size_t size) {
	CUresult result = cuMemcpyDtoHAsync(to, from, size, stream);
	return result ? result : cuStreamSynchronize(stream);
}

static CUresult add_node(CUgraphNode *node, CUgraph graph, CUgraphNode *after, size_t count, grid g, CUdeviceptr *words) {
	ARGUMENTS(g, words);
	CUDA_KERNEL_NODE_PARAMS p = {
		.func = g.function, .kernelParams = arguments,
		.gridDimX = g.groups, .gridDimY = 1, .gridDimZ = 1, .blockDimX = g.group, .blockDimY = 1, .blockDimZ = 1,
	};
	return cuGraphAddKernelNode(node, graph, after, count, &p);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
)

// A cu.Function is its handle and nothing else, but hides it.
var _ [unsafe.Sizeof(cu.Function{})]byte = [unsafe.Sizeof(C.CUfunction(nil))]byte{}

func (d *driver) cStream() C.CUstream { return C.CUstream(unsafe.Pointer(d.stream.C())) }

func check(result C.CUresult) error {
	var name *C.char
	switch {
	case result == C.CUDA_SUCCESS:
		return nil
	case result == C.CUDA_ERROR_OUT_OF_MEMORY:
		return cu.OutOfMemory
	case C.cuGetErrorName(result, &name) == C.CUDA_SUCCESS:
		return errors.New(C.GoString(name))
	}
	return fmt.Errorf("error %d", result)
}

func (d *driver) Write(to backend.Span, from []byte) error {
	return d.do("writing", func() error {
		return check(C.write_bytes(d.cStream(), C.CUdeviceptr(address(to)), (*C.uint8_t)(&from[0]), C.size_t(len(from))))
	})
}

func (d *driver) Read(to []byte, from backend.Span) error {
	return d.do("reading", func() error {
		return check(C.read_bytes(d.cStream(), (*C.uint8_t)(&to[0]), C.CUdeviceptr(address(from)), C.size_t(len(to))))
	})
}

func prepare(work backend.Work) (C.grid, *C.CUdeviceptr, error) {
	task, _ := work.Task.(*gpu.Task)
	if task == nil {
		return C.grid{}, nil, fmt.Errorf("the task is a %T, want one of this backend's", work.Task)
	}
	function, spans := task.Function.(cu.Function), len(work.Reads)+len(work.Writes)
	words := make([]C.CUdeviceptr, 0, spans+len(task.Params)/8+1)
	for _, list := range [][]backend.Span{work.Reads, work.Writes} {
		for _, span := range list {
			words = append(words, C.CUdeviceptr(address(span)))
		}
	}
	words = words[:cap(words)]
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&words[spans])), len(task.Params)), task.Params)
	return C.grid{
		function: *(*C.CUfunction)(unsafe.Pointer(&function)),
		groups:   C.uint(task.Groups), group: C.uint(task.Group), spans: C.uint(spans),
	}, &words[0], nil
}

func (d *driver) Launch(work backend.Work) error {
	grid, words, err := prepare(work)
	if err != nil {
		return err
	}
	return d.do("launching", func() error { return check(C.launch(d.cStream(), grid, words)) })
}

// recording is a graph, with an edge for each dependency.
type recording struct {
	driver *driver
	ready  C.CUgraphExec
}

func (d *driver) Record(work []backend.Work, after [][]int) (backend.Replayer, error) {
	var ready C.CUgraphExec
	err := d.do("recording", func() error {
		var draft C.CUgraph
		if err := check(C.cuGraphCreate(&draft, 0)); err != nil {
			return err
		}
		defer C.cuGraphDestroy(draft)
		nodes := make([]C.CUgraphNode, len(work))
		for i := range work {
			var before []C.CUgraphNode
			for _, j := range after[i] {
				before = append(before, nodes[j])
			}
			grid, words, err := prepare(work[i])
			if err == nil {
				err = check(C.add_node(&nodes[i], draft, unsafe.SliceData(before), C.size_t(len(before)), grid, words))
			}
			if err != nil {
				return err
			}
		}
		return check(C.cuGraphInstantiateWithFlags(&ready, draft, 0))
	})
	if err != nil {
		return nil, err
	}
	return recording{d, ready}, nil
}

func (g recording) Replay() error {
	return g.driver.do("replaying", func() error { return check(C.cuGraphLaunch(g.ready, g.driver.cStream())) })
}

func (g recording) Free() {
	_ = g.driver.do("freeing a graph", func() error { return check(C.cuGraphExecDestroy(g.ready)) }) // as for memory
}
