package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/train"
)

// record is what pytorch.py leaves in a folder.
type record struct {
	folder  string
	batches []tenon.Values
	rate    float64
	losses  []float64
}

func readRecord(folder string) (*record, error) {
	r := &record{folder: folder}
	losses, err := readTensor(filepath.Join(folder, "losses.npy"))
	if err != nil {
		return nil, err
	}
	rate, err := readTensor(filepath.Join(folder, "rate.npy"))
	if err != nil {
		return nil, err
	}
	r.rate, r.losses = rate.Floats()[0], losses.Floats()
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "batch") {
			batch, err := r.tensors(entry.Name())
			if err != nil {
				return nil, err
			}
			r.batches = append(r.batches, batch)
		}
	}
	return r, err
}

func readTensor(file string) (*tensor.Tensor, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return npy.Decode(data)
}

// tensors returns those in a folder of the record, by name.
func (r *record) tensors(folder string) (tenon.Values, error) {
	entries, err := os.ReadDir(filepath.Join(r.folder, folder))
	values := tenon.Values{}
	for _, entry := range entries {
		values[strings.TrimSuffix(entry.Name(), ".npy")], err = readTensor(filepath.Join(r.folder, folder, entry.Name()))
		if err != nil {
			break
		}
	}
	return values, err
}

func (r *record) source(dtype tensor.DType) train.Source {
	return train.File(filepath.Join(r.folder, dtype.String()+".onnx"))
}

func (r *record) loss() train.Loss {
	if r.batches[0]["target"].(*tensor.Tensor).DType().IsFloat() {
		return train.SquaredError("output", "target")
	}
	return train.CrossEntropy("output", "target")
}

func (r *record) trainer() (*train.Trainer, error) {
	return train.New(r.source(tensor.Float32), train.Config{Loss: r.loss(), Optimizer: train.AdamW{Rate: r.rate, WeightDecay: 0.01}})
}
