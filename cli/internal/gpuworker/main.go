// Gpuworker is Tenon's side of scripts/gpu, which runs it on a machine that has no Go.
//
//	gpuworker cases BACKEND FOLDER...   checks stored cases, in one process
//	gpuworker time BACKEND MODEL        answers each line of JSON on its input with another
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend/cpu"
	"github.com/tenon/tenon/backend/cuda"
	"github.com/tenon/tenon/backend/opencl"
	"github.com/tenon/tenon/internal/cases"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 || os.Args[1] != "cases" && os.Args[1] != "time" {
		log.Fatal("usage: gpuworker cases BACKEND FOLDER... | gpuworker time BACKEND MODEL")
	}
	options, err := open(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if os.Args[1] == "cases" {
		err = check(context.Background(), os.Args[3:], options)
	} else {
		err = answer(context.Background(), os.Args[3], options)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// open leaves the device to the end of the process.
func open(backend string) (_ []tenon.Option, err error) {
	var device interface{ Extension() tenon.Extension }
	switch backend {
	case cpu.Name:
		return nil, nil
	case cuda.Name:
		device, err = cuda.Open(cuda.Options{})
	case opencl.Name:
		device, err = opencl.Open(opencl.Options{})
	default:
		err = fmt.Errorf("no backend is named %q", backend)
	}
	if err != nil {
		return nil, err
	}
	return []tenon.Option{tenon.With(device.Extension())}, nil
}

func check(ctx context.Context, folders []string, options []tenon.Option) error {
	failed, onBoth := 0, 0
	for _, folder := range folders {
		c := cases.Case(folder)
		err := c.Check(ctx, append(options, tenon.Seed(1))...)
		if err == nil {
			fmt.Println("ok  ", c.Name())
			continue
		}
		failed++
		if c.Check(ctx, tenon.Seed(1)) == nil {
			fmt.Printf("FAIL %s: %v\n", c.Name(), err)
			continue
		}
		onBoth++
		fmt.Printf("both %s: %v\n", c.Name(), err)
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d cases fail, and %d of those on the CPU too", failed, len(folders), onBoth)
	}
	fmt.Printf("all %d cases pass\n", len(folders))
	return nil
}
