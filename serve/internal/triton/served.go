package triton

import (
	"cmp"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/serve/internal/wire"
)

// Serving is how a model is served, whatever its config says.
type Serving struct {
	Name             string
	Inputs, Outputs  []wire.TensorMetadata
	MaxBatch         int // 0 unless requests are joined
	BatchDelay, Idle time.Duration
	Stateful         bool
}

// Rows returns the max_batch_size that clients are told, for a model whose requests are joined up to maxBatch rows.
// If the config lists tensors, it has already settled whether their dims include the first axis.
func (c *Config) Rows(maxBatch int) int {
	if c.MaxBatchSize > 0 || len(c.Inputs)+len(c.Outputs) > 0 {
		return c.MaxBatchSize
	}
	return maxBatch
}

// Completed returns the config with what it leaves out filled in, as Triton's is.
func (c *Config) Completed(s Serving) *Config {
	whole := *c
	whole.Name, whole.Platform, whole.Backend = s.Name, "onnxruntime_onnx", "onnxruntime"
	whole.Policy = cmp.Or(c.Policy, &policy{Latest: &latest{1}})
	whole.MaxBatchSize, whole.Batching = c.Rows(s.MaxBatch), nil
	whole.Inputs = whole.completed(c.Inputs, s.Inputs)
	whole.Outputs = lists.Map(whole.completed(c.OutputPorts(), s.Outputs), func(p Port) Output { return Output(p) })
	if s.Stateful {
		sequences := *cmp.Or(c.Sequences, new(Sequences))
		sequences.IdleMicroseconds = uint64(s.Idle.Microseconds())
		whole.Sequences = &sequences
	} else if s.MaxBatch > 1 {
		whole.Batching = &batching{DelayMicroseconds: uint64(s.BatchDelay.Microseconds())}
	}
	return &whole
}

func (c *Config) completed(listed []Port, described []wire.TensorMetadata) []Port {
	ports := slices.Clone(listed)
	for _, t := range described {
		if slices.ContainsFunc(listed, func(p Port) bool { return p.Name == t.Name }) {
			continue
		}
		dims := t.Shape
		if c.MaxBatchSize > 0 && len(dims) > 0 && (dims[0] == -1 || dims[0] == c.MaxBatchSize) {
			dims = dims[1:]
		}
		ports = append(ports, Port{Name: t.Name, DataType: dataType(slices.Index(dtypes, t.DType)), Dims: dims})
	}
	return ports
}
