package main

import (
	"context"
	"fmt"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/bench/peer/internal/ort"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

// served is one model in one runtime.
type served struct {
	calls []func() error // by caller, each with outputs of its own
	tally
}

// addModel opens a model in Tenon and in ONNX Runtime, and runs it once in each.
func addModel(sides *[2]side, name string, callers, threads int) error {
	workload, err := cases.Locate(name, nil)
	if err != nil {
		return err
	}
	model, err := tenon.Open(workload.Model)
	if err != nil {
		return err
	}
	in, err := workload.Inputs(0, model.Inputs())
	if err != nil {
		return err
	}
	first, err := model.Run(context.Background(), in)
	if err != nil {
		return err
	}
	config := ort.Config{Inputs: onnx.Names(model.Inputs()), Outputs: onnx.Names(model.Outputs()), Threads: threads}
	var inputs []*tensor.Tensor
	for _, port := range model.Inputs() {
		t, ok := in[port.Name].(*tensor.Tensor)
		if !ok {
			return fmt.Errorf("input %q is %v, want a tensor", port.Name, in[port.Name])
		}
		inputs = append(inputs, t)
	}
	session, err := ort.Open(workload.Model, config)
	if err != nil {
		return err
	}
	var ours, theirs served
	for range callers {
		out, rooms := tenon.Values{}, map[int]*tensor.Tensor{}
		for k, name := range config.Outputs {
			if t, ok := first[name].(*tensor.Tensor); ok && ort.NeedsRoom(t) {
				rooms[k] = t.Clone()
			}
		}
		call, err := session.Bind(inputs, rooms)
		if err != nil {
			return err
		}
		ours.calls = append(ours.calls, func() error { return model.RunInto(context.Background(), in, out) })
		theirs.calls = append(theirs.calls, call.Run)
	}
	sides[0].models, sides[1].models = append(sides[0].models, &ours), append(sides[1].models, &theirs)
	return theirs.calls[0]()
}
