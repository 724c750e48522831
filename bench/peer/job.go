package main

import (
	"context"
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
	Rooms           []map[int]room // for each set of inputs, by output
}

// room describes an output that ONNX Runtime's binding cannot allocate.
type room struct {
	DType tensor.DType
	Dims  []int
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
		for k, name := range j.Inputs {
			if _, ok := in[name].(*tensor.Tensor); !ok {
				return j, fmt.Errorf("input %q is a %v, want a tensor", name, in[name])
			}
			if err := codec.Write(j.file(set, k), name, in[name]); err != nil {
				return j, err
			}
		}
		out, err := model.Run(context.Background(), in)
		if err != nil {
			return j, err
		}
		j.Rooms = append(j.Rooms, roomsFor(j.Outputs, out))
	}
	return j, nil
}

func roomsFor(names []string, out tenon.Values) map[int]room {
	rooms := map[int]room{}
	for k, name := range names {
		if t, ok := out[name].(*tensor.Tensor); ok && ort.NeedsRoom(t) {
			rooms[k] = room{t.DType(), t.Dims()}
		}
	}
	return rooms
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
