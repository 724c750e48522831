package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/bench/peer/internal/openvino"
	"github.com/tenon/tenon/bench/peer/internal/ort"
	"github.com/tenon/tenon/tensor"
)

const (
	workerArg = "--as-worker"

	runtimeTenon    = "Tenon"
	runtimeORT      = "ONNX Runtime"
	runtimeOpenVINO = "OpenVINO"
)

// call runs a model on fixed inputs, into the outputs of its last run.
type call func() error

// binder makes the call for one set of inputs.
type binder func(set int, inputs []*tensor.Tensor) (call, error)

// work prints the seconds from opening the model to its first result, and then
// the seconds per run of one turn for each line of input. With no model, it prints the runtime's version.
func work(encoded string) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return err
	}
	open, version, err := j.load()
	if err != nil {
		return err
	}
	if j.Model == "" {
		fmt.Println(version)
		return nil
	}
	sets, err := j.readInputs()
	if err != nil {
		return err
	}
	start := time.Now()
	bind, err := open()
	if err != nil {
		return err
	}
	var first time.Duration
	callers := make([][]call, j.Settings.Callers)
	for i := range len(callers) * len(sets) {
		run, err := bind(i%len(sets), sets[i%len(sets)])
		if err == nil {
			err = run()
		}
		if err != nil {
			return err
		}
		if i == 0 {
			first = time.Since(start)
		}
		callers[i/len(sets)] = append(callers[i/len(sets)], run)
	}
	fmt.Println(first.Seconds())
	for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
		seconds, err := turn(callers, j.Settings.Turn)
		if err != nil {
			return err
		}
		fmt.Println(seconds)
	}
	return nil
}

// turn has each caller go through its calls until the time is up, and returns the wall time per run.
func turn(callers [][]call, length time.Duration) (float64, error) {
	var group sync.WaitGroup
	var runs atomic.Int64
	failures, start := make([]error, len(callers)), time.Now()
	for i, calls := range callers {
		group.Go(func() {
			// Batches grow, so that reading the clock does not slow a tiny model.
			for done := 0; done == 0 || time.Since(start) < length; {
				batch := (1 + done/len(calls)/16) * len(calls)
				for k := range batch {
					if err := calls[k%len(calls)](); err != nil {
						failures[i] = err
						return
					}
				}
				done += batch
				runs.Add(int64(batch))
			}
		})
	}
	group.Wait()
	return time.Since(start).Seconds() / float64(runs.Load()), errors.Join(failures...)
}

// load starts the job's runtime, and returns the function that opens the model in it.
func (j job) load() (open func() (binder, error), version string, err error) {
	switch s := j.Settings; j.Runtime {
	case runtimeORT:
		version, err = ort.Load(s.Library)
		return j.openORT, version, err
	case runtimeOpenVINO:
		// A stream serves one caller at a time, with its share of the threads.
		runtime, err := openvino.Load(s.OpenVINO, openvino.Config{Threads: s.Threads, Streams: min(s.Callers, s.Threads), Precision: s.Precision})
		if err != nil {
			return nil, "", err
		}
		return func() (binder, error) { return j.openOpenVINO(runtime) }, runtime.Version, nil
	}
	return j.openTenon, "", nil
}

func (j job) openOpenVINO(runtime *openvino.Runtime) (binder, error) {
	model, err := runtime.Open(j.Model)
	return func(_ int, inputs []*tensor.Tensor) (call, error) {
		request, err := model.Bind(j.Inputs, inputs)
		return request.Run, err
	}, err
}

func (j job) openTenon() (binder, error) {
	model, err := tenon.Open(j.Model, tenon.Precision(j.Settings.Precision))
	return func(_ int, inputs []*tensor.Tensor) (call, error) {
		in, out := tenon.Values{}, tenon.Values{}
		for k, name := range j.Inputs {
			in[name] = inputs[k]
		}
		return func() error { return model.RunInto(context.Background(), in, out) }, nil
	}, err
}

// openORT divides the threads among the callers, so that they do not spin against each other.
func (j job) openORT() (binder, error) {
	threads := max(1, j.Settings.Threads/j.Settings.Callers)
	session, err := ort.Open(j.Model, ort.Config{Inputs: j.Inputs, Outputs: j.Outputs, Threads: threads})
	return func(set int, inputs []*tensor.Tensor) (call, error) {
		c, err := session.Bind(inputs, j.Rooms[set])
		return c.Run, err
	}, err
}
