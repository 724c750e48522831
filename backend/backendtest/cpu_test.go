package backendtest_test

import (
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/backendtest"
	"github.com/tenon/tenon/backend/cpu"
)

func TestCPU(t *testing.T) {
	backendtest.Run(t, tenon.Extension{Backend: cpu.Name, Kernels: cpu.Kernels(), Rules: cpu.Rules()}, backendtest.Options{})
}
