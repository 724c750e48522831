package main

import (
	"fmt"
	"path/filepath"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/valuefile"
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
	Sets            int
}

func newJob(s settings, w cases.Workload, dir string) (job, error) {
	j := job{Settings: s, Model: w.Model, Dir: dir, Sets: 1}
	if s.All {
		j.Sets = w.Sets()
	}
	model, err := tenon.Open(w.Model)
	if err != nil {
		return j, err
	}
	defer model.Close()
	j.Inputs, j.Outputs = names(model.Inputs()), names(model.Outputs())
	for set := range j.Sets {
		in, err := w.Inputs(set, model.Inputs())
		if err != nil {
			return j, err
		}
		for k, name := range j.Inputs {
			if _, ok := in[name].(*tensor.Tensor); !ok {
				return j, fmt.Errorf("input %q is a %v, want a tensor", name, in[name])
			}
			if err := valuefile.Write(j.file(set, k), name, in[name]); err != nil {
				return j, err
			}
		}
	}
	return j, nil
}

func names(ports []tenon.Port) (list []string) {
	for _, port := range ports {
		list = append(list, port.Name)
	}
	return list
}

func (j job) file(set, k int) string { return filepath.Join(j.Dir, fmt.Sprintf("%d_%d.pb", set, k)) }

func (j job) readInputs() ([][]*tensor.Tensor, error) {
	sets := make([][]*tensor.Tensor, j.Sets)
	for set := range sets {
		for k := range j.Inputs {
			value, err := valuefile.Read(j.file(set, k), operator.Info{Kind: operator.KindTensor})
			if err != nil {
				return nil, err
			}
			sets[set] = append(sets[set], value.(*tensor.Tensor))
		}
	}
	return sets, nil
}
