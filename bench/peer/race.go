package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/tenon/tenon/bench/peer/internal/rival"
)

// figures has a figure for Tenon, and then one for each rival. It is 0 for a rival that did not run.
type figures []float64

// ratio is Tenon's figure over the best rival's.
func (f figures) ratio() float64 {
	return f[0] / slices.Min(slices.DeleteFunc(slices.Clone(f[1:]), func(x float64) bool { return x == 0 }))
}

// result is what a race measured, in seconds and bytes.
type result struct {
	name             string
	run, first, peak figures
	ratio            float64 // to the fastest rival: the median over the rounds, which drifts less than that of run
}

// race leaves out, with a note, a rival that cannot run the model, unless none can.
func (j job) race(rivals []string) (r result, err error) {
	sides := 1 + len(rivals)
	r.run, r.first, r.peak = make(figures, sides), make(figures, sides), make(figures, sides)
	var workers []*rival.Process
	var running []int // the side of each
	var failures []error
	for side, name := range append([]string{runtimeTenon}, rivals...) {
		j.Runtime = name
		cmd, err := j.command()
		if err != nil {
			return r, err
		}
		worker, err := rival.Start(name, cmd)
		if err != nil {
			return r, err
		}
		defer worker.End()
		r.first[side], err = worker.Answer()
		switch {
		case err == nil:
			workers, running = append(workers, worker), append(running, side)
		case side == 0:
			return r, err
		default:
			failures = append(failures, err)
		}
	}
	if len(failures) == len(rivals) {
		return r, errors.Join(failures...)
	}
	for _, err := range failures {
		fmt.Fprintf(os.Stderr, "%s: %v\n", j.Model, err)
	}
	times, err := rival.Race(j.Settings.Rounds, workers...)
	if err != nil {
		return r, err
	}
	for i, side := range running {
		if side > 0 {
			r.ratio = max(r.ratio, rival.Ratio(times[0], times[i]))
		}
		r.run[side] = rival.Median(times[i])
		r.peak[side], err = workers[i].Peak()
		if err != nil {
			return r, err
		}
	}
	return r, nil
}

// command returns the worker that does the job.
func (j job) command() (*exec.Cmd, error) {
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
	return cmd, nil
}
