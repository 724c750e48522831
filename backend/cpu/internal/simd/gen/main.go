// Gen writes the assembly of package simd, from one description of each
// micro-kernel. Run it with go generate in that package.
//
// # Adding a micro-kernel
//
// Write the twin and an exported function that checks extents in a new file of
// package simd:
//
//	func Square(y, x []float32) { mapSpans(square, y, x) }
//
//	func squareGo(y, x []float32) { ... }
//
// and the description in a new file here:
//
//	var _ = describe("square", func(f *vec.File) {
//		f.Kernel("square(y, x []float32)", vec.All, func(k *vec.Kernel) {
//			y, x := k.Arg("y"), k.Arg("x")
//			k.Each(k.Len("x"), 4, func(s vec.Span) {
//				v := s.Load(x)
//				s.Store(y, k.Mul(v, v))
//			})
//		})
//	})
//
// That gives square_gen_amd64.s, square_gen_arm64.s and square_gen.go, in which
// the function square picks the assembly of the level in use, or else squareGo.
// A kernel with its own assembly for each width, say, is a [vec.File.Family].
// Package vec lists the operations, and says how to serve only some levels and
// how to write instructions that it lacks.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/tenon/tenon/backend/cpu/internal/simd/gen/vec"
)

var descriptions = map[string]func(*vec.File){}

// describe adds a group of micro-kernels, whose files start with name.
func describe(name string, kernels func(*vec.File)) bool {
	descriptions[name] = kernels
	return true
}

// generate returns the contents of every generated file by its name.
func generate() (map[string][]byte, error) {
	all := map[string][]byte{}
	for name, kernels := range descriptions {
		var f vec.File
		kernels(&f)
		outputs, err := f.Outputs()
		if err != nil {
			return nil, err
		}
		for suffix, text := range outputs {
			all[name+suffix] = text
		}
	}
	return all, nil
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: gen DIRECTORY")
	}
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), text, 0o600); err != nil {
			log.Fatal(err)
		}
	}
}
