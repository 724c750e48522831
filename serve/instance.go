package serve

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/serve/internal/whole"
	"github.com/tenon/tenon/tensor"
)

// instance is one load of a model, with the settings that its config.pbtxt gave it then.
type instance struct {
	*ports
	model   *tenon.Model
	devices []*backend.Device
	text    *textModel // nil unless it takes texts
	noText  error      // why it does not, if its folder is in the Hugging Face layout

	maxBatch         int   // 0 unless the model is proven to keep rows apart
	alone            error // why it is not
	batchDelay, idle time.Duration
}

func microseconds(n uint64) time.Duration {
	return time.Duration(min(n, math.MaxInt64/1000)) * time.Microsecond
}

func (e *endpoint) newInstance(open func(...tenon.Option) (*tenon.Model, error), config *triton.Config) (*instance, error) {
	in := &instance{maxBatch: e.MaxBatch, batchDelay: e.BatchDelay, idle: e.SequenceIdle}
	if b := config.Batching; b != nil {
		in.maxBatch, in.batchDelay = config.MaxBatchSize, microseconds(b.DelayMicroseconds)
	}
	if timeout := e.server.config.Timeout; in.batchDelay >= timeout {
		return nil, fmt.Errorf("a batch may wait for %v, want less than the timeout of %v", in.batchDelay, timeout)
	}
	if s := config.Sequences; s != nil {
		in.maxBatch, in.idle = 0, cmp.Or(microseconds(s.IdleMicroseconds), in.idle)
	}
	if e.Opened != nil {
		return in, in.adopt(e.Opened, config)
	}
	options := append([]tenon.Option{tenon.OpenContext(e.server.closing), tenon.Within(e.server.modelMemory)}, e.Options...)
	if feedback := config.Feedback(); len(feedback) > 0 {
		options = append(options, tenon.Feedback(feedback))
	}
	settings, err := tenon.Configure(options...)
	if err != nil {
		return nil, err
	}
	for _, name := range settings.Backends {
		if device := settings.Devices[name]; device != nil {
			in.devices = append(in.devices, device)
		}
	}
	if in.maxBatch > 1 {
		in.model, in.alone, err = batch.Open(open, options)
	} else {
		in.model, err = open(options...)
	}
	if err != nil {
		return nil, err
	}
	if in.alone != nil {
		in.maxBatch = 0
	}
	in.ports, err = portsOf(in.model, config, in.model.Feedback())
	if err != nil {
		return nil, errors.Join(err, in.model.Close())
	}
	return in, nil
}

// adopt serves a model that the caller has opened.
func (in *instance) adopt(m *tenon.Model, config *triton.Config) (err error) {
	if in.maxBatch > 1 && !m.Batchable() {
		in.maxBatch, in.alone = 0, errors.New("the model was not opened with tenon.Batchable")
	}
	in.model = m
	in.ports, err = portsOf(m, config, m.Feedback())
	return err
}

// rowsOf returns the size of a batch, or 1 if clients are told that the model takes none.
func (in *instance) rowsOf(inputs tenon.Values) int {
	if in.config.Rows(in.maxBatch) > 0 && len(in.taken) > 0 {
		if t, _ := inputs[in.taken[0].Name].(*tensor.Tensor); t != nil && t.Rank() > 0 {
			return t.Dims()[0]
		}
	}
	return 1
}

func (in *instance) generates() bool { return in.text != nil && generates(in.text) }

// closeGenerator frees what a generator has beside the model: its caches, and the model that embeds. It does nothing to nil.
func (in *instance) closeGenerator() error {
	if in == nil || !in.generates() {
		return nil
	}
	return in.text.generator.Close()
}

// files returns all that the instance's models were read from.
func (in *instance) files() whole.Snapshot {
	if in.generates() {
		return in.text.generator.Files()
	}
	return in.model.Files()
}

// isStateful reports whether a sequence's requests depend on each other.
func (in *instance) isStateful() bool { return len(in.feedback) > 0 || in.config.Sequences != nil }

// lost returns an error if a device of the model has failed for good, whichever model broke it.
func (in *instance) lost() error {
	for _, device := range in.devices {
		if err := device.Err(); err != nil {
			return err
		}
	}
	return nil
}
