package main

import (
	"fmt"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/bench/peer/internal/ort"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// job tells a worker what to time. The inputs travel as files, so that ONNX
// Runtime's worker need not open the model in Tenon to learn their types.
type job struct {
	Settings        settings
	Runtime         string
	Model, Dir      string
	Inputs, Outputs []string
	Rooms           []map[int]ort.Room // for each set of inputs, by output
}

func newJob(s settings, w cases.Workload, dir string) (job, error) {
	j := job{Settings: s, Model: w.Model, Dir: dir}
	sets := 1
	if s.All {
		sets = w.Sets()
	}
	model, err := tenon.Open(w.Model)
	if err != nil {
		return j, err
	}
	defer model.Close()
	j.Inputs, j.Outputs = onnx.Names(model.Inputs()), onnx.Names(model.Outputs())
	for set := range sets {
		in, err := w.Inputs(set, model.Inputs())
		if err != nil {
			return j, err
		}
		inputs, rooms, err := ort.Rehearse(model, in)
		if err != nil {
			return j, err
		}
		for k, t := range inputs {
			if err := codec.Write(j.file(set, k), j.Inputs[k], t); err != nil {
				return j, err
			}
		}
		j.Rooms = append(j.Rooms, rooms)
	}
	return j, nil
}

func (j job) file(set, k int) string { return filepath.Join(j.Dir, fmt.Sprintf("%d_%d.pb", set, k)) }

func (j job) readInputs() ([][]*tensor.Tensor, error) {
	sets := make([][]*tensor.Tensor, len(j.Rooms))
	for set := range sets {
		for k := range j.Inputs {
			value, err := codec.Read(j.file(set, k), operator.Info{Kind: operator.KindTensor})
			if err != nil {
				return nil, err
			}
			sets[set] = append(sets[set], value.(*tensor.Tensor))
		}
	}
	return sets, nil
}
