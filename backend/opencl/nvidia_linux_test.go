package opencl

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// PoCL's library stands in for NVIDIA's, under that name, in a process that runs other tests of this package.
func TestADriverNeedsNoICDFile(t *testing.T) {
	needDevice(t)
	maps, err := os.ReadFile("/proc/self/maps")
	must(t, err)
	pocl := regexp.MustCompile(`/\S+/libpocl\.so\S*`).Find(maps)
	if pocl == nil || os.Getenv("OCL_ICD_VENDORS") != "" {
		t.Skip("it needs PoCL among the system's own drivers")
	}
	for name, hasLoader := range map[string]bool{"with a loader": true, "with none": false} {
		t.Run(name, func(t *testing.T) {
			libraries := t.TempDir()
			must(t, os.Symlink(string(pocl), filepath.Join(libraries, "libnvidia-opencl.so.1")))
			if !hasLoader {
				must(t, os.WriteFile(filepath.Join(libraries, "libOpenCL.so.1"), nil, 0o666))
			}
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=Replay|ProgramsLife|Signals")
			cmd.Env = append(os.Environ(), "TENON_NEED_OPENCL=1", "LD_LIBRARY_PATH="+libraries, "OPENCL_VENDOR_PATH="+t.TempDir())
			cmd.Env = append(cmd.Env, "LD_PRELOAD="+string(pocl)) // it finds its own files by the path that first loads it
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}
