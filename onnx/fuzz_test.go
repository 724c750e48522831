package onnx_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

var (
	damages = flag.Int("damages", 5000, "the damaged models that are tried")
	first   = flag.Int("first", 0, "the number of the first")
)

const (
	fuzzBytes = 8 << 20
	// mostAllocated leaves room for the tables of kernels, which may be several times a tensor's size.
	mostAllocated = 12 * fuzzBytes
	// patience is how long a run may take before it is cancelled: a damaged Loop may never end.
	patience = 50 * time.Millisecond
	// hung is how long it may take even so.
	hung = 30 * time.Second
)

// TestDamageIsAnError spoils a few things in valid models of every operator. Each may then
// run or be refused, but not by way of a panic, even a recovered one, nor outside its memory.
func TestDamageIsAnError(t *testing.T) {
	answered := 0
	for number := *first; number < *first+*damages; number++ {
		script := make([]byte, 128)
		source := rand.New(rand.NewPCG(uint64(number), 0))
		for i := range script {
			script[i] = byte(source.Uint32())
		}
		if tryDamaged(t, fmt.Sprint("-first ", number), number, script) {
			answered++
		}
	}
	t.Logf("%d of %d gave an answer", answered, *damages)
	if *damages > 100 && answered < *damages/10 {
		t.Error("too few reach their kernels")
	}
}

// FuzzDamage is [TestDamageIsAnError] with the fuzzer making the choices.
func FuzzDamage(f *testing.F) {
	for number := 0; number < len(seeds().seeds); number += 16 {
		f.Add(uint16(number), []byte("each of these bytes makes one choice in the damage"))
	}
	f.Fuzz(func(t *testing.T, number uint16, script []byte) { tryDamaged(t, "fuzzing", int(number), script) })
}

// FuzzBytes changes the bytes of a seed's file.
func FuzzBytes(f *testing.F) {
	all := seeds().seeds
	for number := 0; number < len(all); number += 16 {
		f.Add(uint16(number), all[number].file)
	}
	f.Fuzz(func(t *testing.T, number uint16, file []byte) {
		try(t, "fuzzing", file, all[int(number)%len(all)].in, false)
	})
}

func tryDamaged(t *testing.T, label string, number int, script []byte) (answered bool) {
	s := seeds().seeds[number%len(seeds().seeds)]
	v := &victim{script: script, model: s.decode(), in: maps.Clone(s.in)}
	var options []tenon.Option
	if v.choose(8) == 0 {
		options, v.history = append(options, tenon.NoRewrites()), []string{"no rewrites"}
	}
	atStart := v.choose(4) == 0
	for range 1 + v.choose(4) {
		v.damage()
	}
	return try(t, fmt.Sprintf("%s: %s with %s", label, s.name, strings.Join(v.history, "; ")), v.model.Encode(), v.in, atStart, options...)
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func try(t *testing.T, what string, file []byte, in tenon.Values, atStart bool, options ...tenon.Option) (answered bool) {
	watchdog := time.AfterFunc(hung, func() {
		debug.SetTraceback("all")
		panic(what + " hangs")
	})
	defer watchdog.Stop()
	before := allocated()
	err := runFenced(t.Context(), file, in, atStart, options)
	if text := fmt.Sprint(err); strings.Contains(text, "panic: ") || strings.Contains(text, "runtime error") {
		t.Errorf("%s\ngave %.600v", what, err)
	}
	if bytes := allocated() - before; bytes > mostAllocated {
		t.Errorf("%s\nallocated %d bytes", what, bytes)
	}
	return err == nil
}

// runFenced puts the file, the inputs, the outputs, the weights, the arena and the scratch each between pages that fault.
func runFenced(ctx context.Context, file []byte, in tenon.Values, atStart bool, options []tenon.Option) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	var y fence
	defer y.free()
	fenced := func(values tenon.Values, copied bool) tenon.Values {
		values = maps.Clone(values)
		for name, v := range values {
			if t, ok := v.(*tensor.Tensor); ok && t.Len() > 0 && t.DType() != tensor.String {
				var data []byte
				if copied {
					data = t.Bytes()
				}
				values[name], err = tensor.FromBytes(t.DType(), y.allocate(len(t.Bytes()), data, atStart), t.Dims()...)
				check(err)
			}
		}
		return values
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	limits := tenon.Limits{TensorBytes: fuzzBytes, RunBytes: 2 * fuzzBytes, WeightBytes: fuzzBytes, FoldedBytes: fuzzBytes, Nodes: 5000}
	config, err := tenon.Configure(append(options, tenon.Limit(limits), tenon.OpenContext(ctx))...)
	check(err)
	config.Allocate = func(size int) []byte { return y.allocate(size, nil, atStart) }
	model, err := scheduler.Open(onnx.Bytes(y.allocate(len(file)+1, file, true)[:len(file)]), config)
	if err != nil {
		return err
	}
	defer model.Close()
	in = fenced(in, true)
	out, err := model.Eval(ctx, in)
	if err != nil {
		return err
	}
	return model.Main().Run(ctx, in, fenced(out, false))
}
