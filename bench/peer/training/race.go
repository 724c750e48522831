package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/tenon/tenon/bench/peer/internal/rival"
)

// turn is the least time for which steps are timed at once, as in pytorch.py.
const turn = 200 * time.Millisecond

func (s settings) race(ctx context.Context, model string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ours := exec.CommandContext(ctx, self, "serve", filepath.Join(s.folder, model))
	ours.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", s.threads))
	var workers [2]*rival.Process
	var libraries, peaks [2]float64
	for i, cmd := range []*exec.Cmd{ours, s.pytorch(ctx, "serve", model)} {
		workers[i], err = rival.Start([]string{"Tenon", "PyTorch"}[i], cmd)
		if err != nil {
			return err
		}
		defer workers[i].End()
		libraries[i], err = warmUp(workers[i])
		if err != nil {
			return err
		}
	}
	steps, err := rival.Race(s.rounds, workers[:]...)
	for i := 0; i < len(workers) && err == nil; i++ {
		peaks[i], err = workers[i].Peak()
	}
	if err != nil {
		return err
	}
	fmt.Printf("  step               %.2f     Tenon %.4g ms, PyTorch %.4g ms\n", rival.Ratio(steps[0], steps[1]), 1e3*rival.Median(steps[0]), 1e3*rival.Median(steps[1]))
	fmt.Printf("  memory             %.2f     Tenon %.0f MB, PyTorch %.0f MB; before the model, %.0f and %.0f\n",
		peaks[0]/peaks[1], peaks[0]/1e6, peaks[1]/1e6, libraries[0]/1e6, libraries[1]/1e6)
	return nil
}

// warmUp waits for a worker to start, and gives it turns in which to load the model and allocate. It returns the bytes that it held before those.
func warmUp(worker *rival.Process) (libraries float64, err error) {
	_, err = worker.Answer()
	if err == nil {
		libraries, err = worker.Peak()
	}
	if err == nil {
		_, err = rival.Race(2, worker)
	}
	return libraries, err
}

// serve is Tenon's worker. It answers each line of input with the seconds that a step took in one turn.
func serve(ctx context.Context, folder string) error {
	fmt.Println(0)
	requests := bufio.NewScanner(os.Stdin)
	requests.Scan()
	r, err := readRecord(folder)
	if err != nil {
		return err
	}
	trainer, err := r.trainer()
	if err != nil {
		return err
	}
	for asked := true; asked; asked = requests.Scan() {
		start, count := time.Now(), 0
		for ; time.Since(start) < turn; count++ {
			if _, err := trainer.Step(ctx, r.batches[trainer.Steps()%len(r.batches)]); err != nil {
				return err
			}
		}
		fmt.Println(time.Since(start).Seconds() / float64(count))
	}
	return trainer.Close()
}
