// Package ptx holds the GPU programs, compiled for NVIDIA's virtual architecture.
//
// After a change to their sources, from the module's root:
//
//	scripts/with-cuda go generate ./backend/cuda/...
package ptx

//go:generate go run -tags cuda ./generate

import (
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"strings"

	"github.com/tenon/tenon/backend/internal/gpu"
)

//go:embed compiled
var compiled embed.FS

// Version is the oldest PTX that the programs need. It is that of CUDA 12.0, whose drivers refuse any later one.
const Version = "8.0"

// Options are given to NVRTC.
var Options = []string{"--gpu-architecture=compute_75", "--std=c++17"}

// Traits is what every GPU of compute capability 7.5 or more has.
var Traits = gpu.Traits{MaxGroup: 1024, LocalMemory: 48 << 10, TensorCores: true}

// Programs returns those that are embedded.
func Programs() []*gpu.Program { return gpu.Programs(Traits) }

// File returns the name of a program's file. It is gzipped PTX, whose comment is the program's [Stamp].
func File(p *gpu.Program) string { return "compiled/" + p.Name + ".ptx.gz" }

// Stamp changes with anything that changes a program's PTX, except for NVRTC itself.
func Stamp(p *gpu.Program) string {
	source := strings.ReplaceAll(p.Source(gpu.CUDA), "\r", "") // a checkout on Windows may add them
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, Version, Options, source)))
}

// Load returns a program's PTX, unless that was made from other sources.
func Load(p *gpu.Program) (string, error) {
	stale := fmt.Errorf("the PTX of %s is stale; run: scripts/with-cuda go generate ./backend/cuda/internal/ptx", p.Name)
	file, err := compiled.Open(File(p))
	if err != nil {
		return "", stale
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil || reader.Comment != Stamp(p) {
		return "", stale
	}
	text, err := io.ReadAll(reader)
	return string(text), err
}
