package libcuda

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// loaded calls the library that [Load] has opened.
type loaded struct{}

var (
	deviceGetCount     = declare("cuDeviceGetCount")
	deviceGet          = declare("cuDeviceGet")
	deviceGetName      = declare("cuDeviceGetName")
	deviceTotalMem     = declare("cuDeviceTotalMem_v2")
	deviceGetAttribute = declare("cuDeviceGetAttribute")

	primaryCtxRetain  = declare("cuDevicePrimaryCtxRetain")
	primaryCtxRelease = declare("cuDevicePrimaryCtxRelease_v2")
	ctxPushCurrent    = declare("cuCtxPushCurrent_v2")
	ctxPopCurrent     = declare("cuCtxPopCurrent_v2")

	memGetInfo   = declare("cuMemGetInfo_v2")
	memAlloc     = declare("cuMemAlloc_v2")
	memFree      = declare("cuMemFree_v2")
	memAllocHost = declare("cuMemAllocHost_v2")
	memFreeHost  = declare("cuMemFreeHost")

	streamCreate      = declare("cuStreamCreate")
	streamDestroy     = declare("cuStreamDestroy_v2")
	streamSynchronize = declare("cuStreamSynchronize")
	eventCreate       = declare("cuEventCreate")
	eventDestroy      = declare("cuEventDestroy_v2")
	eventRecord       = declare("cuEventRecord")
	eventSynchronize  = declare("cuEventSynchronize")

	memcpyHtoDAsync = declare("cuMemcpyHtoDAsync_v2")
	memcpyDtoHAsync = declare("cuMemcpyDtoHAsync_v2")
	memcpyDtoDAsync = declare("cuMemcpyDtoDAsync_v2")

	moduleLoadDataEx  = declare("cuModuleLoadDataEx")
	moduleUnload      = declare("cuModuleUnload")
	moduleGetFunction = declare("cuModuleGetFunction")
	launchKernel      = declare("cuLaunchKernel")

	graphCreate        = declare("cuGraphCreate")
	graphDestroy       = declare("cuGraphDestroy")
	graphAddKernelNode = declare("cuGraphAddKernelNode_v2")
	graphInstantiate   = declare("cuGraphInstantiateWithFlags")
	graphExecSetKernel = declare("cuGraphExecKernelNodeSetParams_v2")
	graphExecDestroy   = declare("cuGraphExecDestroy")
	graphLaunch        = declare("cuGraphLaunch")
)

func (loaded) DeviceCount() (int, error) {
	count, err := query[int32](deviceGetCount)
	return int(count), err
}

// handleOf returns the CUdevice of an ordinal, or one that the next call refuses.
func handleOf(device int) uintptr {
	handle, err := query[int32](deviceGet, uintptr(device))
	if err != nil {
		return ^uintptr(0)
	}
	return uintptr(handle)
}

func (loaded) DeviceName(device int) (string, error) {
	name := make([]byte, 256)
	err := deviceGetName.call(uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)-1), handleOf(device))
	return goString(&name[0]), err
}

func (loaded) DeviceMemory(device int) (int64, error) {
	return query[int64](deviceTotalMem, handleOf(device))
}

func (loaded) DeviceAttribute(device int, which Attribute) (int, error) {
	value, err := query[int32](deviceGetAttribute, uintptr(which), handleOf(device))
	return int(value), err
}

func (loaded) RetainContext(device int) (Context, error) {
	return query[Context](primaryCtxRetain, handleOf(device))
}

func (loaded) ReleaseContext(device int) error { return primaryCtxRelease.callDirect(handleOf(device)) }

func (loaded) PushContext(c Context) error { return ctxPushCurrent.callDirect(uintptr(c)) }

// popped takes what cuCtxPopCurrent returns, and is never read.
var popped Context

func (loaded) PopContext() error { return ctxPopCurrent.callDirect(uintptr(unsafe.Pointer(&popped))) }

func (loaded) AvailableMemory() (free int64, err error) {
	var total int64
	err = memGetInfo.call(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free, err
}

func (loaded) Allocate(size int) (Address, error) { return query[Address](memAlloc, uintptr(size)) }

func (loaded) Free(a Address) error { return memFree.callDirect(uintptr(a)) }

func (loaded) AllocatePinned(size int) ([]byte, error) {
	first, err := query[*byte](memAllocHost, uintptr(size))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(first, size), nil
}

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func (loaded) FreePinned(b []byte) error { return memFreeHost.callDirect(addressOf(b)) }

func (loaded) NewStream() (Stream, error) {
	const nonBlocking = 1
	return query[Stream](streamCreate, nonBlocking)
}

func (loaded) DestroyStream(s Stream) error { return streamDestroy.callDirect(uintptr(s)) }

func (loaded) SyncStream(s Stream) error { return streamSynchronize.callDirect(uintptr(s)) }

func eventFlags(sleep bool) uintptr {
	const blockingSync, disableTiming = 1, 2
	if sleep {
		return blockingSync | disableTiming
	}
	return disableTiming
}

func (loaded) NewEvent(sleep bool) (Event, error) {
	return query[Event](eventCreate, eventFlags(sleep))
}

func (loaded) DestroyEvent(e Event) error { return eventDestroy.callDirect(uintptr(e)) }

func (loaded) RecordEvent(e Event, s Stream) error {
	return eventRecord.callDirect(uintptr(e), uintptr(s))
}

func (loaded) SyncEvent(e Event) error { return eventSynchronize.callDirect(uintptr(e)) }

func (loaded) Write(to Address, from []byte, on Stream) error {
	return memcpyHtoDAsync.callDirect(uintptr(to), addressOf(from), uintptr(len(from)), uintptr(on))
}

func (loaded) Read(to []byte, from Address, on Stream) error {
	return memcpyDtoHAsync.callDirect(addressOf(to), uintptr(from), uintptr(len(to)), uintptr(on))
}

func (loaded) Copy(to, from Address, size int, on Stream) error {
	return memcpyDtoDAsync.callDirect(uintptr(to), uintptr(from), uintptr(size), uintptr(on))
}

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

func (loaded) LoadModule(image string) (m Module, err error) {
	const errorLogBuffer, errorLogSize = 5, 6
	log := new([16 << 10]byte)
	options := [...]int32{errorLogBuffer, errorLogSize}
	values := struct {
		log  *byte
		size uintptr
	}{&log[0], uintptr(len(log))}
	err = moduleLoadDataEx.call(uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(cString(image))),
		uintptr(len(options)), uintptr(unsafe.Pointer(&options)), uintptr(unsafe.Pointer(&values)))
	if text, _, _ := bytes.Cut(log[:], []byte{0}); err != nil && len(text) > 0 {
		err = fmt.Errorf("%w:\n%s", err, strings.TrimSpace(string(text)))
	}
	return m, err
}

func (loaded) UnloadModule(m Module) error { return moduleUnload.callDirect(uintptr(m)) }

func (loaded) Function(m Module, name string) (f Function, err error) {
	err = moduleGetFunction.call(uintptr(unsafe.Pointer(&f)), uintptr(m), uintptr(unsafe.Pointer(cString(name))))
	return f, err
}

// Launch is reached through [API], so k and its arguments are on the heap.
func (loaded) Launch(k *Kernel, on Stream) error {
	err := launchKernel.callDirect(uintptr(k.Function),
		uintptr(k.Grid[0]), uintptr(k.Grid[1]), uintptr(k.Grid[2]), uintptr(k.Block[0]), uintptr(k.Block[1]), uintptr(k.Block[2]),
		uintptr(k.Shared), uintptr(on), uintptr(unsafe.Pointer(k.Arguments)), 0)
	runtime.KeepAlive(k)
	return err
}

func (loaded) NewGraph() (Graph, error) { return query[Graph](graphCreate, 0) }

func (loaded) DestroyGraph(g Graph) error { return graphDestroy.callDirect(uintptr(g)) }

func (loaded) AddKernel(g Graph, k *Kernel, after []GraphNode) (node GraphNode, err error) {
	var first *GraphNode
	if len(after) > 0 {
		first = &after[0]
	}
	err = graphAddKernelNode.call(uintptr(unsafe.Pointer(&node)), uintptr(g), uintptr(unsafe.Pointer(first)), uintptr(len(after)), uintptr(unsafe.Pointer(k)))
	return node, err
}

func (loaded) Instantiate(g Graph) (GraphExec, error) {
	return query[GraphExec](graphInstantiate, uintptr(g), 0)
}

func (loaded) SetKernel(g GraphExec, node GraphNode, k *Kernel) error {
	err := graphExecSetKernel.callDirect(uintptr(g), uintptr(node), uintptr(unsafe.Pointer(k)))
	runtime.KeepAlive(k)
	return err
}

func (loaded) DestroyGraphExec(g GraphExec) error { return graphExecDestroy.callDirect(uintptr(g)) }

func (loaded) LaunchGraph(g GraphExec, on Stream) error {
	return graphLaunch.callDirect(uintptr(g), uintptr(on))
}
