package main

import (
	"bufio"
	"encoding/json"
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
	var rivals [2]*process
	for side, name := range []string{runtimeTenon, runtimeORT} {
		j.Runtime = name
		if rivals[side], err = start(j); err != nil {
			return r, err
		}
		defer rivals[side].end()
		if r.first[side], err = rivals[side].answer(); err != nil {
			return r, err
		}
	}
	var times [2][]float64
	var ratios []float64
	for range j.Settings.Rounds {
		var round pair
		for side, rival := range rivals {
			if round[side], err = rival.turn(); err != nil {
				return r, err
			}
			times[side] = append(times[side], round[side])
		}
		ratios = append(ratios, round.ratio())
	}
	for side, rival := range rivals {
		r.run[side] = median(times[side])
		if r.peak[side], err = rival.peak(); err != nil {
			return r, err
		}
	}
	r.ratio = median(ratios)
	return r, nil
}

func median(list []float64) float64 {
	slices.Sort(list)
	return (list[(len(list)-1)/2] + list[len(list)/2]) / 2
}

// process is a worker, which is stopped except during its turns.
type process struct {
	runtime  string
	cmd      *exec.Cmd
	requests io.Writer
	answers  *bufio.Reader
}

func start(j job) (*process, error) {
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
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{j.Runtime, cmd, requests, bufio.NewReader(answers)}, cmd.Start()
}

func (p *process) turn() (float64, error) {
	if err := p.cmd.Process.Signal(syscall.SIGCONT); err != nil {
		return 0, err
	}
	if _, err := fmt.Fprintln(p.requests); err != nil {
		return 0, err
	}
	return p.answer()
}

// answer reads a number and stops the worker. Anything else that it prints is its error.
func (p *process) answer() (float64, error) {
	line, _ := p.answers.ReadString('\n')
	seconds, err := strconv.ParseFloat(strings.TrimSpace(line), 64)
	if err != nil {
		rest, _ := io.ReadAll(p.answers)
		return 0, fmt.Errorf("%s failed: %s", p.runtime, strings.TrimSpace(line+string(rest)))
	}
	return seconds, p.cmd.Process.Signal(syscall.SIGSTOP)
}

// peak returns the most memory that has been resident. Rusage would count the parent's too.
func (p *process) peak() (float64, error) {
	kib, err := strconv.ParseFloat(procField(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid), `VmHWM:\s*(\d+)`), 64)
	return kib * 1024, err
}

func (p *process) end() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait() // it reports the kill
}

func processor() string { return procField("/proc/cpuinfo", `(?:model name|CPU part)\s*: (.*)`) }

// procField returns the first group of a pattern in a file, or "unknown".
func procField(path, pattern string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}
