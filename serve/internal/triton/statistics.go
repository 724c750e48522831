package triton

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// maxBatchSizes bounds the sizes that have statistics of their own, since clients choose them.
const maxBatchSizes = 1024

type duration struct {
	Count       uint64 `pb:"count,1"`
	Nanoseconds uint64 `pb:"ns,2"`
}

func (d *duration) add(took time.Duration) {
	d.Count++
	d.Nanoseconds += uint64(took)
}

// Statistics is Triton's ModelStatistics. Input and Output have no time, since a run reads and writes its tensors in place.
type Statistics struct {
	Name       string `pb:"name,1"`
	Version    string `pb:"version,2"`
	Last       uint64 `pb:"last_inference,3"`
	Inferences uint64 `pb:"inference_count,4"`
	Executions uint64 `pb:"execution_count,5"`
	Requests   struct {
		Success   duration `pb:"success,1"`
		Fail      duration `pb:"fail,2"`
		Queue     duration `pb:"queue,3"`
		Input     duration `pb:"compute_input,4"`
		Infer     duration `pb:"compute_infer,5"`
		Output    duration `pb:"compute_output,6"`
		CacheHit  duration `pb:"cache_hit,7"`
		CacheMiss duration `pb:"cache_miss,8"`
	} `pb:"inference_stats,6"`
	Batches []batchStatistics `pb:"batch_stats,7"`
	Memory  []struct{}        `pb:"memory_usage,8"`
}

type batchStatistics struct {
	Size   int      `pb:"batch_size,1"`
	Input  duration `pb:"compute_input,2"`
	Infer  duration `pb:"compute_infer,3"`
	Output duration `pb:"compute_output,4"`
}

// Tally gathers one version's statistics. It is safe for concurrent use.
type Tally struct {
	mutex sync.Mutex
	sums  Statistics
}

// Request counts one that has ended, and had so many rows.
func (t *Tally) Request(took time.Duration, rows int, succeeded bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.sums.Last = uint64(time.Now().UnixMilli())
	if !succeeded {
		t.sums.Requests.Fail.add(took)
		return
	}
	t.sums.Requests.Success.add(took)
	t.sums.Inferences += uint64(rows)
}

// Wait counts a request's time in the queue.
func (t *Tally) Wait(took time.Duration) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.sums.Requests.Queue.add(took)
}

// Compute counts a request's time in its runs.
func (t *Tally) Compute(took time.Duration) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.sums.Requests.Infer.add(took)
}

// Run counts one of so many rows that has succeeded.
func (t *Tally) Run(took time.Duration, rows int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.sums.Executions++
	at, found := slices.BinarySearchFunc(t.sums.Batches, rows, func(b batchStatistics, rows int) int { return cmp.Compare(b.Size, rows) })
	if !found && len(t.sums.Batches) == maxBatchSizes {
		return
	}
	if !found {
		t.sums.Batches = slices.Insert(t.sums.Batches, at, batchStatistics{Size: rows})
	}
	b := &t.sums.Batches[at]
	b.Infer.add(took)
	b.Input.Count, b.Output.Count = b.Infer.Count, b.Infer.Count
}

// Statistics returns the sums so far.
func (t *Tally) Statistics(name, version string) Statistics {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	s := t.sums
	s.Name, s.Version, s.Batches = name, version, slices.Clone(s.Batches)
	s.Requests.Input.Count, s.Requests.Output.Count = s.Requests.Infer.Count, s.Requests.Infer.Count
	return s
}
