package gpu

import (
	"embed"
	"fmt"
	"strings"
)

//go:embed source
var sources embed.FS

// Dialect is a language in which programs can be written out.
type Dialect string

// The dialects.
const (
	OpenCL Dialect = "opencl.h" // OpenCL C 1.2, with no extension and no build option
	CUDA   Dialect = "cuda.h"   // for NVRTC or nvcc, with no header
)

// Program is one variant of some source files. It is never changed.
type Program struct {
	Name    string   // unique, and fit to be a file's name
	Files   []string // in the folder "source", in order
	Defines []string // each "NAME value"
	Group   int      // the work-items in a group of any entry
	Entries []string
}

// Source returns all of the program's text, defines included. It must be compiled without fast-math options.
func (p *Program) Source(dialect Dialect) string {
	var text strings.Builder
	fmt.Fprintf(&text, "#define GROUP %d\n", p.Group)
	for _, define := range p.Defines {
		fmt.Fprintf(&text, "#define %s\n", define)
	}
	for _, name := range append([]string{string(dialect), "common.h"}, p.Files...) {
		content, err := sources.ReadFile("source/" + name)
		if err != nil {
			panic(err) // the files are embedded, and a test reads them all
		}
		fmt.Fprintf(&text, "#line 1 %q\n%s", name, content)
	}
	return text.String()
}
