package tenon_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
)

const exceptionsPage = "docs/conformance.md"

// TestCases runs the stored suites in the cache, as in -run TestCases/onnx/test_add.
func TestCases(t *testing.T) {
	for _, suite := range []string{"onnx", "real", "trained", "faults", "answers", "decoders", "zoo"} {
		t.Run(suite, func(t *testing.T) {
			if suite == "zoo" && os.Getenv("TENON_ZOO") != "1" {
				t.Skip("the zoo takes minutes; set TENON_ZOO=1")
			}
			dir := filepath.Join(cases.Cache(), suite)
			found, err := cases.Find(dir)
			if errors.Is(err, fs.ErrNotExist) {
				t.Skipf("%s is absent; see %s", dir, exceptionsPage)
			}
			if err != nil || len(found) == 0 {
				t.Fatalf("found %d cases in %s: %v", len(found), dir, err)
			}
			var excepted map[string]bool
			if suite == "onnx" {
				excepted = exceptions(t)
			}
			for _, c := range found {
				t.Run(c.Name(), func(t *testing.T) { runCase(t, c, excepted[c.Name()]) })
				delete(excepted, c.Name())
			}
			for name := range excepted {
				t.Errorf("%s lists %s, which the suite lacks", exceptionsPage, name)
			}
		})
	}
}

func runCase(t *testing.T, c cases.Case, excepted bool) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	debug.SetPanicOnFault(true)
	defer func() {
		if fault := recover(); fault != nil {
			t.Errorf("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	switch err := c.Check(ctx, tenon.Seed(1)); {
	case excepted && err == nil:
		t.Errorf("the case passes, but %s lists it as an exception", exceptionsPage)
	case excepted:
		t.Skipf("listed in %s: %v", exceptionsPage, err)
	case err != nil:
		t.Error(err)
	}
}

// exceptions reads the rows of the page's table, each a case and a reason.
func exceptions(t *testing.T) map[string]bool {
	page, err := os.ReadFile(exceptionsPage)
	if err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(test_\\w+)` \\| [^ |]").FindAllSubmatch(page, -1) {
		names[string(row[1])] = true
	}
	return names
}
