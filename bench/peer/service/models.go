package main

import (
	"context"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/bench/peer/internal/ort"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/onnx"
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
	inputs, rooms, err := ort.Rehearse(model, in)
	if err != nil {
		return err
	}
	config := ort.Config{Inputs: onnx.Names(model.Inputs()), Outputs: onnx.Names(model.Outputs()), Threads: threads}
	session, err := ort.Open(workload.Model, config)
	if err != nil {
		return err
	}
	var ours, theirs served
	for range callers {
		out := tenon.Values{}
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
