package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// TestMain lets the test's binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("ABACUS_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestCommandsUseTheBackend(t *testing.T) {
	const digits = "../../../../cli/internal/digits/"
	for _, line := range []string{
		"bench MatMul --shapes 8x64,64x32 --backend abacus,cpu --time 10ms",
		"run " + digits + "digits.onnx " + digits + "samples.npy --backend abacus --explain",
	} {
		command := exec.CommandContext(t.Context(), os.Args[0], strings.Fields(line)...)
		command.Env = append(os.Environ(), "ABACUS_COMMAND=1")
		out, err := command.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "abacus matMul") || !strings.Contains(string(out), "cpu ") {
			t.Errorf("tenon %s: %v; want steps on abacus and on the CPU, got:\n%s", line, err, out)
		}
	}
}
