package ptx

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/internal/gpu"
)

// strict skips a test unless TENON_NEED_CUDA is set, so that changing a kernel does not demand NVIDIA's tools at once.
func strict(t *testing.T) {
	if os.Getenv("TENON_NEED_CUDA") == "" {
		t.Skip("it runs in `bash .ci/run nocgo`, which sets TENON_NEED_CUDA")
	}
}

func TestThePTXIsOfTheseSources(t *testing.T) {
	strict(t)
	for _, p := range Programs() {
		text, err := Load(p)
		if err != nil {
			t.Error(err)
			continue
		}
		for _, entry := range p.Entries {
			if !strings.Contains(text, ".visible .entry "+entry+"(") {
				t.Errorf("%s lacks %s", p.Name, entry)
			}
		}
	}
	if files, err := compiled.ReadDir("compiled"); err != nil || len(files) != len(Programs()) {
		t.Errorf("there are %d files for %d programs: %v", len(files), len(Programs()), err)
	}
}

func TestAChangedProgramIsStale(t *testing.T) {
	changed := *Programs()[0]
	changed.Defines = append([]string{"CHANGED 1"}, changed.Defines...)
	for _, p := range []*gpu.Program{&changed, {Name: "unknown"}} {
		if _, err := Load(p); err == nil || !strings.Contains(err.Error(), "stale") {
			t.Errorf("%s: got %v, want it stale", p.Name, err)
		}
	}
}

var spill = regexp.MustCompile(`Function properties for (\w+)\n.* ([1-9]\d*) bytes spill stores`)

// TestEveryProgramAssembles logs the kernels that spill registers. TENON_CUDA_ARCHITECTURES replaces the list.
func TestEveryProgramAssembles(t *testing.T) {
	strict(t)
	architectures := strings.Fields(os.Getenv("TENON_CUDA_ARCHITECTURES"))
	if len(architectures) == 0 {
		architectures = []string{"sm_75", "sm_80", "sm_90"}
	}
	for _, p := range Programs() {
		t.Run(p.Name, func(t *testing.T) {
			t.Parallel()
			text, err := Load(p)
			name := filepath.Join(t.TempDir(), p.Name+".ptx")
			if err == nil {
				err = os.WriteFile(name, []byte(text), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, architecture := range architectures {
				out, err := exec.Command("ptxas", "--verbose", "--warning-as-error", "--gpu-name", architecture, "-o", name+".cubin", name).CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", architecture, err, out)
				}
				for _, match := range spill.FindAllSubmatch(out, -1) {
					t.Logf("%s of %s spills %s bytes on %s", match[1], p.Name, match[2], architecture)
				}
			}
		})
	}
}
