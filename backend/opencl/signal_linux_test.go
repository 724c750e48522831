package opencl

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"
)

// LLVM, which PoCL holds, would take this signal for itself.
func TestSignalsStillReachGo(t *testing.T) {
	device := needDevice(t)
	d := open(t, device)
	y := upload(t, d, 1, 2)
	must(t, d.Launch(mix(t, mixKernel(t, device), y, y, 1)))
	wantValues(t, d, y, 4, 8)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	defer signal.Stop(signals)
	must(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
	select {
	case <-signals:
	case <-time.After(20 * time.Second):
		t.Error("the signal never came")
	}
}
