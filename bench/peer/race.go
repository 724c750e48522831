package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"

	"github.com/tenon/tenon/bench/peer/internal/rival"
)

// pair is a figure for Tenon and for ONNX Runtime.
type pair [2]float64

func (p pair) ratio() float64 { return p[0] / p[1] }

// result is what a race measured, in seconds and bytes.
type result struct {
	name             string
	run, first, peak pair
	ratio            float64 // the median over the rounds, which drifts less than that of run
}

func (j job) race() (r result, err error) {
	var rivals [2]*rival.Process
	for side, name := range []string{runtimeTenon, runtimeORT} {
		j.Runtime = name
		rivals[side], err = start(j)
		if err != nil {
			return r, err
		}
		defer rivals[side].End()
		r.first[side], err = rivals[side].Answer()
		if err != nil {
			return r, err
		}
	}
	var times [2][]float64
	var ratios []float64
	for range j.Settings.Rounds {
		var round pair
		for side, worker := range rivals {
			round[side], err = worker.Turn()
			if err != nil {
				return r, err
			}
			times[side] = append(times[side], round[side])
		}
		ratios = append(ratios, round.ratio())
	}
	for side, worker := range rivals {
		r.run[side] = rival.Median(times[side])
		r.peak[side], err = worker.Peak()
		if err != nil {
			return r, err
		}
	}
	r.ratio = rival.Median(ratios)
	return r, nil
}

func start(j job) (*rival.Process, error) {
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, workerArg, string(encoded))
	cmd.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", j.Settings.Threads))
	return rival.Start(j.Runtime, cmd)
}
