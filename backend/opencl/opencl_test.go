package opencl_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend/opencl"
)

// The examples need a device, so they have no output for go test to check.
func TestExamples(t *testing.T) {
	if _, err := opencl.Find(""); errors.Is(err, opencl.ErrUnavailable) && os.Getenv("TENON_NEED_OPENCL") == "" {
		t.Skip(err)
	}
	var printed strings.Builder
	screen = &printed
	defer func() { screen = os.Stdout }()
	ExampleOpen()
	ExampleProgram()
	if want := "[0.00 0.00 1.00] <nil>\n[-0.33 +Inf 1.00] <nil>\n"; printed.String() != want {
		t.Errorf("got %q, want %q", printed.String(), want)
	}
}
