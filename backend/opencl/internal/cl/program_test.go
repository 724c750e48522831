//go:build (linux || darwin) && !android && !ios && (amd64 || arm64) && !noopencl

package cl

import (
	"testing"

	"github.com/ebitengine/purego"
)

func TestNoOptionsAreANullPointer(t *testing.T) {
	defer func(build, info function) { *buildProgram, *getProgramBuildInfo = build, info }(*buildProgram, *getProgramBuildInfo)
	var null bool
	buildProgram.address = purego.NewCallback(func(_, _, _, options uintptr) uintptr {
		null = options == 0
		return 0
	})
	getProgramBuildInfo.address = purego.NewCallback(func() uintptr { return 0 })
	for options, want := range map[string]bool{"": true, "-w": false} {
		if _, err := Program(1).Build(1, options); err != nil || null != want {
			t.Errorf("the options %q are null: %v, %v; want %v", options, null, err, want)
		}
	}
}
