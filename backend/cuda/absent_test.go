//go:build !cuda

package cuda

import (
	"errors"
	"testing"
)

// With the tag cuda, gorgonia.org/cu ends such a process as it starts.
func TestNoDeviceIsAnOrdinaryError(t *testing.T) {
	if !inChild(t, "CUDA_VISIBLE_DEVICES=") {
		return
	}
	devices, listErr := Devices()
	_, openErr := Open(Options{})
	if len(devices) > 0 || !errors.Is(listErr, ErrUnavailable) || !errors.Is(openErr, ErrUnavailable) {
		t.Errorf("got %v, %v and %v, want no device and ErrUnavailable", devices, listErr, openErr)
	}
}
