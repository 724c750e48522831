// Package rival runs processes that take turns at being timed.
package rival

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Median returns the middle of a list.
func Median(list []float64) float64 {
	list = slices.Sorted(slices.Values(list))
	return (list[(len(list)-1)/2] + list[len(list)/2]) / 2
}

// Ratio returns the median, over the rounds, of one worker's time over another's.
func Ratio(ours, theirs []float64) float64 {
	ratios := make([]float64, len(ours))
	for round := range ratios {
		ratios[round] = ours[round] / theirs[round]
	}
	return Median(ratios)
}

// Race gives the workers a turn in each round, and returns their answers, by worker and round.
func Race(rounds int, workers ...*Process) ([][]float64, error) {
	times := make([][]float64, len(workers))
	for range rounds {
		for i, worker := range workers {
			seconds, err := worker.turn()
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], seconds)
		}
	}
	return times, nil
}

// Process is a worker, which is stopped except during its turns.
type Process struct {
	name     string
	cmd      *exec.Cmd
	requests io.Writer
	answers  *bufio.Reader
}

// Start starts a worker, whose name goes in its errors.
func Start(name string, cmd *exec.Cmd) (*Process, error) {
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &Process{name, cmd, requests, bufio.NewReader(answers)}, cmd.Start()
}

// turn wakes the worker, sends it an empty line and returns its [Process.Answer].
func (p *Process) turn() (float64, error) {
	if err := p.cmd.Process.Signal(syscall.SIGCONT); err != nil {
		return 0, err
	}
	if _, err := fmt.Fprintln(p.requests); err != nil {
		return 0, err
	}
	return p.Answer()
}

// Answer reads a number and stops the worker. Anything else that it prints is its error.
func (p *Process) Answer() (float64, error) {
	line, _ := p.answers.ReadString('\n')
	seconds, err := strconv.ParseFloat(strings.TrimSpace(line), 64)
	if err != nil {
		rest, _ := io.ReadAll(p.answers)
		return 0, fmt.Errorf("%s failed: %s", p.name, strings.TrimSpace(line+string(rest)))
	}
	return seconds, p.cmd.Process.Signal(syscall.SIGSTOP)
}

// Peak returns the most memory that has been resident. Rusage would count the parent's too.
func (p *Process) Peak() (float64, error) {
	kib, err := strconv.ParseFloat(procField(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), `VmHWM:\s*(\d+)`), 64)
	return kib * 1024, err
}

// End kills the worker.
func (p *Process) End() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // it reports the kill
}

// Processor returns the name of the CPU.
func Processor() string { return procField("/proc/cpuinfo", `(?:model name|CPU part)\s*: (.*)`) }

// procField returns the first group of a pattern in a file, or "unknown".
func procField(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}
