package cuda

import (
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

// inChild runs the test again in a process of its own, and reports whether this is that process.
func inChild(t *testing.T, environment ...string) bool {
	if os.Getenv("TENON_TEST_CHILD") != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(append(os.Environ(), "TENON_TEST_CHILD=1"), environment...)
	if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v:\n%s", err, out)
	}
	return false
}

// skipIfRacing skips a test that counts allocations.
func skipIfRacing(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector makes sync.Pool drop what it is given")
	}
}

func TestChoose(t *testing.T) {
	devices := []*Device{{Index: 0, Name: "NVIDIA H100"}, {Index: 1, Name: "NVIDIA RTX 4090"}}
	for choice, want := range map[string]int{"": 0, "GPU": 0, "1": 1, "4090": 1, "rtx": 1, "nvidia": 0} {
		if got, err := choose(devices, choice); err != nil || got.Index != want {
			t.Errorf("%q gives %+v, %v, want device %d", choice, got, err, want)
		}
	}
	_, err := choose(devices, "4")
	wantError(t, err, `there are: 0 "NVIDIA H100", 1 "NVIDIA RTX 4090"`)
	_, err = choose(nil, "")
	wantError(t, err, "CUDA is not available")
}
