// Package triton reads the config.pbtxt of a model in a Triton repository, and applies the settings that decide its answers.
// It also has the config and the statistics as Triton reports them.
//
// Settings that tune only speed, memory or placement are ignored. Any other that is not declared here is an error.
package triton

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"github.com/tenon/tenon/serve/internal/message"
	"github.com/tenon/tenon/tensor"
)

// ConfigName is the name of the file in a model's folder.
const ConfigName = "config.pbtxt"

// Config is Triton's ModelConfig. The zero value is that of a model with no file.
type Config struct {
	Name     string  `pb:"name,1"`
	Platform string  `pb:"platform,2"`
	Backend  string  `pb:"backend,17"`
	Filename string  `pb:"default_model_filename,8"`
	Policy   *policy `pb:"version_policy,3"`

	// MaxBatchSize, if positive, also means that tensors have a first axis that their dims leave out.
	MaxBatchSize int      `pb:"max_batch_size,4"`
	Inputs       []Port   `pb:"input,5"`
	Outputs      []Output `pb:"output,6"`

	Batching     *batching  `pb:"dynamic_batching,11"`
	Sequences    *Sequences `pb:"sequence_batching,13"`
	Transactions struct {
		Decoupled bool `pb:"decoupled,1"`
	} `pb:"model_transaction_policy,19"`

	_ struct{} `ignore:"instance_group optimization parameters model_warmup response_cache metric_tags model_metrics"`
}

type batching struct {
	DelayMicroseconds uint64 `pb:"max_queue_delay_microseconds,2"`

	_ struct{} `ignore:"preferred_batch_size preserve_ordering priority_levels default_priority_level default_queue_policy priority_queue_policy"`
}

type latest struct {
	Count uint32 `pb:"num_versions,1"`
}

type policy struct {
	Latest   *latest   `pb:"latest,1"`
	All      *struct{} `pb:"all,2"`
	Specific *struct {
		Versions []int `pb:"versions,1"`
	} `pb:"specific,3"`
}

type dataType int32

func (dataType) Names() []string {
	return []string{
		"TYPE_INVALID", "TYPE_BOOL", "TYPE_UINT8", "TYPE_UINT16", "TYPE_UINT32", "TYPE_UINT64", "TYPE_INT8", "TYPE_INT16",
		"TYPE_INT32", "TYPE_INT64", "TYPE_FP16", "TYPE_FP32", "TYPE_FP64", "TYPE_STRING", "TYPE_BF16",
	}
}

var dtypes = []tensor.DType{
	tensor.Undefined, tensor.Bool, tensor.Uint8, tensor.Uint16, tensor.Uint32, tensor.Uint64, tensor.Int8, tensor.Int16,
	tensor.Int32, tensor.Int64, tensor.Float16, tensor.Float32, tensor.Float64, tensor.String, tensor.BFloat16,
}

func (d dataType) dtype() tensor.DType {
	if d < 0 || int(d) >= len(dtypes) { // the text may give a number
		return tensor.Undefined
	}
	return dtypes[d]
}

// Read returns the config of the model in a folder, which has the given name.
func Read(fsys fs.FS, folder, name string) (*Config, error) {
	text, err := fs.ReadFile(fsys, path.Join(folder, ConfigName))
	if err != nil {
		return nil, err
	}
	c := new(Config)
	if err := message.UnmarshalText(bytes.TrimPrefix(text, []byte("\ufeff")), "ModelConfig", c); err != nil {
		return nil, fmt.Errorf("%s is malformed, or has a setting that could change answers and is not supported: %w", ConfigName, err)
	}
	err = c.check(name)
	if err == nil && c.Sequences != nil {
		err = c.Sequences.prepare(fsys, folder)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ConfigName, err)
	}
	return c, nil
}

func (c *Config) check(name string) error {
	p := cmp.Or(c.Policy, new(policy))
	switch {
	case c.Name != "" && c.Name != name:
		return fmt.Errorf("name is %q, want that of its folder, %q", c.Name, name)
	case c.Platform != "" && c.Platform != "onnxruntime_onnx":
		return fmt.Errorf(`platform is %q, want "onnxruntime_onnx"`, c.Platform)
	case c.Backend != "" && c.Backend != "onnxruntime":
		return fmt.Errorf(`backend is %q, want "onnxruntime"`, c.Backend)
	case c.Filename != "" && !fs.ValidPath(path.Clean(c.Filename)):
		return fmt.Errorf("default_model_filename is %q, want a path inside the version's folder", c.Filename)
	case p.Latest != nil && p.All != nil, p.Specific != nil && (p.Latest != nil || p.All != nil):
		return errors.New("version_policy has several of latest, all and specific, want one")
	case c.MaxBatchSize < 0:
		return fmt.Errorf("max_batch_size is %d, want 0 or more", c.MaxBatchSize)
	case c.Batching != nil && c.Sequences != nil:
		return errors.New("it has both dynamic_batching and sequence_batching, want one")
	case c.Transactions.Decoupled:
		return errors.New("decoupled models are not supported")
	}
	for _, port := range slices.Concat(c.Inputs, c.OutputPorts()) {
		if err := port.check(); err != nil {
			return fmt.Errorf("tensor %q: %w", port.Name, err)
		}
	}
	return nil
}

// Version returns the number of a version's folder, and false for a name that Triton ignores.
func Version(folder string) (int, bool) {
	n, err := strconv.Atoi(folder)
	return n, err == nil && n >= 0 && strconv.Itoa(n) == folder
}

// Choose returns the versions to serve of those that are present, in ascending order, and those that it names in vain.
func (c *Config) Choose(present []int) (chosen, missing []int) {
	chosen = slices.Sorted(slices.Values(present))
	count := uint64(1)
	switch p := c.Policy; {
	case p == nil:
	case p.Latest == nil && p.Specific == nil: // Triton takes an empty policy for all
		return chosen, nil
	case p.Specific != nil:
		chosen = slices.DeleteFunc(chosen, func(v int) bool { return !slices.Contains(p.Specific.Versions, v) })
		missing = slices.DeleteFunc(slices.Clone(p.Specific.Versions), func(v int) bool { return slices.Contains(present, v) })
		return chosen, missing
	default:
		count = uint64(p.Latest.Count)
	}
	return chosen[len(chosen)-int(min(count, uint64(len(chosen)))):], nil
}
