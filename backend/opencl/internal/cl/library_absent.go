//go:build !((linux || darwin || windows) && !android && !ios && (amd64 || arm64)) || noopencl

package cl

import "errors"

func openLibrary() (find func(name string) (uintptr, error), err error) {
	return nil, errors.New("this build leaves it out; build for Linux, macOS or Windows on amd64 or arm64, without the tag noopencl")
}

func openDriver(string) (func(string) (uintptr, error), error) { return nil, errors.ErrUnsupported }

func call(uintptr, []uintptr) uintptr { panic("cl: there is no library, so there can be no object") }

func keepSignals() (restore func()) { return func() {} }
