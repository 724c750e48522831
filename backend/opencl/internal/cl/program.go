package cl

import (
	"cmp"
	"errors"
	"strings"
	"unsafe"
)

var (
	createProgramWithSource = declare("clCreateProgramWithSource", 26)
	createProgramWithBinary = declare("clCreateProgramWithBinary", 27)
	buildProgram            = declare("clBuildProgram", 30)
	getProgramInfo          = declare("clGetProgramInfo", 32)
	getProgramBuildInfo     = declare("clGetProgramBuildInfo", 33)
	releaseProgram          = declare("clReleaseProgram", 29)
	createKernel            = declare("clCreateKernel", 34)
	getKernelInfo           = declare("clGetKernelInfo", 39)
	getKernelWorkGroupInfo  = declare("clGetKernelWorkGroupInfo", 40)
	setKernelArg            = declare("clSetKernelArg", 38)
	releaseKernel           = declare("clReleaseKernel", 37)
)

// The objects that hold code.
type (
	// Program is a cl_program of one device.
	Program uintptr
	// Kernel is a cl_kernel. One goroutine at a time may set its arguments and start it.
	Kernel uintptr
)

func cString(s string) *byte { return &append([]byte(s), 0)[0] }

// FromSource returns a program that is not built yet.
func (c Context) FromSource(source string) (Program, error) {
	text := cString(source)
	p, err := createProgramWithSource.create(uintptr(c), 1, uintptr(unsafe.Pointer(&text)), 0)
	return Program(p), err
}

// FromBinary returns a program that is not built yet.
func (c Context) FromBinary(d Device, binary []byte) (Program, error) {
	data, size := unsafe.SliceData(binary), uintptr(len(binary))
	p, err := createProgramWithBinary.create(uintptr(c), 1, uintptr(unsafe.Pointer(&d)),
		uintptr(unsafe.Pointer(&size)), uintptr(unsafe.Pointer(&data)), 0)
	return Program(p), err
}

// Build compiles and links the program. It gives the log also if that fails.
// With no options, a binary keeps those that it was made with.
func (p Program) Build(d Device, options string) (log string, err error) {
	const buildLog = 0x1183
	var text *byte // an empty string would count as other options, whose effect on a binary is up to the driver
	if options != "" {
		text = cString(options)
	}
	err = buildProgram.do(uintptr(p), 1, uintptr(unsafe.Pointer(&d)), uintptr(unsafe.Pointer(text)), 0, 0)
	answer, logErr := ask(getProgramBuildInfo, uintptr(p), uintptr(d), buildLog)
	return answer.Text(), cmp.Or(err, logErr)
}

// Binary returns what [Context.FromBinary] takes.
func (p Program) Binary() ([]byte, error) {
	const binarySizes, binaries = 0x1165, 0x1166
	var size uintptr
	if err := getProgramInfo.do(uintptr(p), binarySizes, unsafe.Sizeof(size), uintptr(unsafe.Pointer(&size)), 0); err != nil {
		return nil, err
	}
	if size == 0 {
		return nil, errors.New("the driver gives no binary")
	}
	binary := make([]byte, size)
	data := &binary[0]
	return binary, getProgramInfo.do(uintptr(p), binaries, unsafe.Sizeof(data), uintptr(unsafe.Pointer(&data)), 0)
}

// KernelNames lists the kernels of a built program.
func (p Program) KernelNames() ([]string, error) {
	const kernelNames = 0x1168
	answer, err := ask(getProgramInfo, uintptr(p), kernelNames)
	return strings.FieldsFunc(answer.Text(), func(r rune) bool { return r == ';' }), err
}

// Release lets go of the program, which lasts as long as one of its kernels does.
func (p Program) Release() { releaseProgram.release(uintptr(p)) }

// NewKernel returns a kernel whose arguments are its own.
func (p Program) NewKernel(name string) (Kernel, error) {
	k, err := createKernel.create(uintptr(p), uintptr(unsafe.Pointer(cString(name))))
	return Kernel(k), err
}

// Parameters returns how many arguments the kernel takes.
func (k Kernel) Parameters() (int, error) {
	const numArgs = 0x1191
	answer, err := ask(getKernelInfo, uintptr(k), numArgs)
	return int(answer.Number()), err
}

// MaxGroup returns the most work-items that a group of the kernel may have.
func (k Kernel) MaxGroup(d Device) (int, error) {
	const workGroupSize = 0x11B0
	answer, err := ask(getKernelWorkGroupInfo, uintptr(k), uintptr(d), workGroupSize)
	return int(answer.Number()), err
}

// Set copies an argument. With no value, it asks for that much local memory.
func (k Kernel) Set(index, size int, value unsafe.Pointer) error {
	return setKernelArg.do(uintptr(k), uintptr(index), uintptr(size), uintptr(value))
}

// Release lets go of the kernel, which lasts as long as its launches do.
func (k Kernel) Release() { releaseKernel.release(uintptr(k)) }
