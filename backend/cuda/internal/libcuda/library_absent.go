//go:build !((linux || windows) && !android && (amd64 || arm64) && (!noopencl || cuda))

package libcuda

import "errors"

func openLibrary() (find func(name string) (uintptr, error), err error) {
	return nil, errors.New("this build leaves it out; build for Linux or Windows on amd64 or arm64, without the tag noopencl")
}

func invoke(uintptr, []uintptr) uintptr { panic("libcuda: there is no library to call") }
