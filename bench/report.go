package bench

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu"
)

// Report is the result of a measurement.
type Report struct {
	Level   string  `json:"level"` // the CPU's instruction set
	Threads int     `json:"threads"`
	GFLOPS  float64 `json:"peak_gflops"` // the CPU's measured float32 peak
	GBPS    float64 `json:"memory_gbps"` // the measured speed of reading main memory
	// Reference says what errors are measured against.
	Reference string   `json:"reference"`
	Rows      []Row    `json:"rows"`
	Skipped   []string `json:"skipped,omitempty"` // the variants that cannot run, each with its reason
}

// Row is the measurement of one variant.
type Row struct {
	Case     string `json:"case"`
	DType    string `json:"dtype"`
	Backend  string `json:"backend"`
	Operator string `json:"operator"` // as rewrites left it
	Kernel   string `json:"kernel"`
	Default  bool   `json:"default"` // a model would get this kernel
	Native   bool   `json:"native"`  // no cast was needed

	// Steps counts, by backend, the steps that were timed, other than copies. What Backend lacks or declines, another runs.
	Steps map[string]int `json:"steps_by_backend,omitempty"`

	Runs   int           `json:"runs"`
	Median time.Duration `json:"median_ns"` // for a kernel, without Casts and Layout
	Spread float64       `json:"spread"`    // half the distance between the quartiles, over the median
	Casts  time.Duration `json:"casts_ns"`
	Layout time.Duration `json:"layout_ns"` // transposes and copies to and from the kernel's layout and device, which a network pays only at its ends

	Operations float64 `json:"operations"`
	Bytes      int     `json:"bytes"` // inputs, weights and outputs, each counted once
	GFLOPS     float64 `json:"gflops"`
	GBPS       float64 `json:"gbps"`
	// Share is the larger of GFLOPS and GBPS over its limit. It passes 1 for
	// integers, for algorithms that skip operations, and for data in a cache. It is 0 on a device.
	Share float64 `json:"share_of_limit"`
	// Error is the largest difference from the reference over the reference's largest size, or nil if there is none.
	Error *float64 `json:"error"`

	tested   string
	onDevice bool
}

var measuredLimits sync.Map

func newReport(threads int, reference string) *Report {
	cached, ok := measuredLimits.Load(threads)
	if !ok {
		cached, _ = measuredLimits.LoadOrStore(threads, cpu.MeasureLimits(threads))
	}
	limits := cached.(cpu.Limits)
	return &Report{Level: limits.Level, Threads: threads, GFLOPS: limits.FLOPS / 1e9, GBPS: limits.Bytes / 1e9, Reference: reference}
}

func (r *Report) add(row Row, samples []time.Duration) {
	row.Runs, row.Median = len(samples), max(quantile(samples, 2), 1)
	nanoseconds := float64(row.Median)
	row.Spread = float64(quantile(samples, 3)-quantile(samples, 1)) / 2 / nanoseconds
	row.GFLOPS, row.GBPS = row.Operations/nanoseconds, float64(row.Bytes)/nanoseconds
	if !row.onDevice {
		row.Share = max(row.GFLOPS/r.GFLOPS, row.GBPS/r.GBPS)
	}
	r.Rows = append(r.Rows, row)
}

func (r *Row) count(e backend.Event) {
	if e.Backend == "" || isCopy(e) {
		return
	}
	if r.Steps == nil {
		r.Steps = map[string]int{}
	}
	r.Steps[e.Backend]++
}

// stepsText gives the counts of steps, such as "cpu 2, mine 3".
func (r *Row) stepsText() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r.Steps)) {
		parts = append(parts, fmt.Sprint(name, " ", r.Steps[name]))
	}
	return strings.Join(parts, ", ")
}

func (r *Row) name() string {
	parts := slices.DeleteFunc([]string{strings.Replace(r.Case, " ", "/", 1), r.DType, r.Backend, r.Kernel}, func(s string) bool { return s == "" })
	return strings.Join(strings.Fields(strings.Join(parts, "/")), "_")
}
