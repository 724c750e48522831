package cuda

import (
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
