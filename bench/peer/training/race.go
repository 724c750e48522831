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

// side is what a race measured of Tenon or PyTorch, in seconds and bytes.
type side struct {
	*rival.Process
	steps           []float64
	libraries, peak float64
}

func (s settings) race(ctx context.Context, model string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ours := exec.CommandContext(ctx, self, "serve", filepath.Join(s.folder, model))
	ours.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", s.threads))
	var sides [2]side
	for i, cmd := range []*exec.Cmd{ours, s.pytorch(ctx, "serve", model)} {
		sides[i].Process, err = rival.Start([]string{"Tenon", "PyTorch"}[i], cmd)
		if err != nil {
			return err
		}
		defer sides[i].End()
		if err := sides[i].warmUp(); err != nil {
			return err
		}
	}
	var ratios []float64
	for round := range s.rounds {
		for i := range sides {
			if err := sides[i].measure(); err != nil {
				return err
			}
		}
		ratios = append(ratios, sides[0].steps[round]/sides[1].steps[round])
	}
	a, b := sides[0], sides[1]
	fmt.Printf("  step               %.2f     Tenon %.4g ms, PyTorch %.4g ms\n", rival.Median(ratios), 1e3*rival.Median(a.steps), 1e3*rival.Median(b.steps))
	fmt.Printf("  memory             %.2f     Tenon %.0f MB, PyTorch %.0f MB; before the model, %.0f and %.0f\n",
		a.peak/b.peak, a.peak/1e6, b.peak/1e6, a.libraries/1e6, b.libraries/1e6)
	return nil
}

// warmUp waits for the worker to start, and gives it turns in which to load the model and allocate.
func (s *side) warmUp() (err error) {
	_, err = s.Answer()
	if err == nil {
		s.libraries, err = s.Peak()
	}
	for i := 0; i < 2 && err == nil; i++ {
		_, err = s.Turn()
	}
	return err
}

func (s *side) measure() error {
	seconds, err := s.Turn()
	s.steps = append(s.steps, seconds)
	if err == nil {
		s.peak, err = s.Peak()
	}
	return err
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
