//go:build cuda

// Generate compiles the programs whose PTX is stale with NVRTC, and removes the PTX of those that are gone.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gorgonia.org/cu/nvrtc"

	"github.com/tenon/tenon/backend/cuda/internal/ptx"
	"github.com/tenon/tenon/backend/internal/gpu"
)

func main() {
	log.SetFlags(0)
	unused, err := filepath.Glob("compiled/*")
	for _, p := range ptx.Programs() {
		unused = slices.DeleteFunc(unused, func(name string) bool { return filepath.ToSlash(name) == ptx.File(p) })
		if _, stale := ptx.Load(p); stale != nil {
			err = errors.Join(err, write(p))
		}
	}
	for _, name := range unused {
		err = errors.Join(err, os.Remove(name))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func write(p *gpu.Program) error {
	text, err := compile(p)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Name, err)
	}
	var file bytes.Buffer
	packer, err := gzip.NewWriterLevel(&file, gzip.BestCompression)
	if err != nil {
		return err
	}
	packer.Comment = ptx.Stamp(p)
	_, err = io.WriteString(packer, text)
	err = errors.Join(err, packer.Close())
	if err != nil {
		return err
	}
	return os.WriteFile(ptx.File(p), file.Bytes(), 0o666)
}

var (
	version = regexp.MustCompile(`(?m)^\.version .*$`)
	// It only lets the assembler skip bytes of a load, and needs a newer version.
	usedBytesHint = regexp.MustCompile(`(?m)^\s*\.pragma "used_bytes_mask .*\n`)
)

func compile(p *gpu.Program) (text string, err error) {
	program, err := nvrtc.CreateProgram(p.Source(gpu.CUDA), p.Name)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, program.Destroy()) }()
	if err := program.Compile(ptx.Options...); err != nil {
		messages, logErr := program.GetLog()
		return "", errors.Join(err, errors.New(strings.TrimRight(messages, "\x00")), logErr)
	}
	text, err = program.GetPTX()
	text = usedBytesHint.ReplaceAllString(text, "")
	// NVRTC names its own version whatever it uses. The test of ptxas shows that the older one is enough.
	return version.ReplaceAllString(strings.TrimRight(text, "\x00"), ".version "+ptx.Version), err
}
