// Package abacus is a whole backend, with a device of its own, to start another from. docs/backends.md walks through it.
package abacus

import (
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
)

// Extension returns the backend, on a new device.
func Extension() tenon.Extension {
	return tenon.Extension{
		Backend: "abacus",
		Device:  backend.NewDevice(new(driver)),
		Kernels: slices.Concat(backend.Forward(relu{}), backend.Forward(addBias{}), backend.Forward(matMul{})),
	}
}
