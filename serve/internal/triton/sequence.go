package triton

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/memory"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

// Sequences is the setting sequence_batching.
type Sequences struct {
	IdleMicroseconds uint64         `pb:"max_sequence_idle_microseconds,1"`
	Controls         []controlInput `pb:"control_input,2"`
	States           []state        `pb:"state,5"`
	Iterative        bool           `pb:"iterative_sequence,6,omitzero"`

	_ struct{} `ignore:"direct oldest"`
}

type controlInput struct {
	Name     string    `pb:"name,1"`
	Controls []control `pb:"control,2"`
}

// control is a fact about a request that the model takes as an input.
type control struct {
	Kind     controlKind `pb:"kind,1"`
	Ints     []int32     `pb:"int32_false_true,2"`
	Floats   []float32   `pb:"fp32_false_true,3"`
	Bools    []bool      `pb:"bool_false_true,5"`
	DataType dataType    `pb:"data_type,4"`
}

type controlKind int32

const (
	controlStart controlKind = iota
	controlReady
	controlEnd
	controlID
)

func (controlKind) Names() []string {
	return []string{"CONTROL_SEQUENCE_START", "CONTROL_SEQUENCE_READY", "CONTROL_SEQUENCE_END", "CONTROL_SEQUENCE_CORRID"}
}

type state struct {
	Input    string   `pb:"input_name,1"`
	Output   string   `pb:"output_name,2"`
	DataType dataType `pb:"data_type,3"`
	Dims     []int    `pb:"dims,4"`
	Initial  []struct {
		DataType dataType `pb:"data_type,1"`
		Dims     []int    `pb:"dims,2"`
		Zeros    bool     `pb:"zero_data,3,omitzero"`
		File     string   `pb:"data_file,4,omitzero"`
		Name     string   `pb:"name,5"`
	} `pb:"initial_state,5"`

	_ struct{} `ignore:"use_same_buffer_for_input_output use_growable_memory"`

	firstDims []int
	firstData []byte // nil for zeros
}

func (c *Config) controls() []controlInput {
	if c.Sequences == nil {
		return nil
	}
	return c.Sequences.Controls
}

func (c *Config) states() []state {
	if c.Sequences == nil {
		return nil
	}
	return c.Sequences.States
}

// prepare checks the settings, and reads the initial states.
func (s *Sequences) prepare(fsys fs.FS, folder string) error {
	if s.Iterative {
		return errors.New("iterative_sequence is not supported")
	}
	for _, input := range s.Controls {
		if len(input.Controls) != 1 || input.Controls[0].dataType().dtype() == tensor.Undefined {
			return fmt.Errorf("control_input %q needs one control, with its two values for false and true, or an id's data_type", input.Name)
		}
	}
	for i := range s.States {
		if err := s.States[i].prepare(fsys, folder); err != nil {
			return fmt.Errorf("state %q: %w", s.States[i].Input, err)
		}
	}
	return nil
}

func (s *state) prepare(fsys fs.FS, folder string) (err error) {
	switch {
	case len(s.Initial) > 1:
		return fmt.Errorf("it has %d of initial_state, want at most 1", len(s.Initial))
	case len(s.Initial) == 0:
		for _, d := range s.Dims {
			if d == -1 {
				d = 1 // as in Triton
			}
			s.firstDims = append(s.firstDims, d)
		}
	default:
		s.firstDims = s.Initial[0].Dims
		if file := s.Initial[0].File; file != "" {
			s.firstData, err = fs.ReadFile(fsys, path.Join(folder, "initial_state", file))
		}
	}
	if err != nil {
		return err
	}
	_, err = s.first(s.firstDims)
	return err
}

func (s *state) first(dims []int) (*tensor.Tensor, error) {
	if s.DataType.dtype() == tensor.Undefined {
		return nil, errors.New("it needs a data_type")
	}
	if s.firstData != nil {
		return wire.ReadTensor(s.firstData, s.DataType.dtype(), dims)
	}
	allowed := limits.Allowance{Tensor: memory.Available() / 2}
	if err := allowed.CheckTensor(s.DataType.dtype(), dims); err != nil {
		return nil, err
	}
	t := tensor.New(s.DataType.dtype(), dims...)
	return t, t.Err()
}

// dataType is that of the control's tensor, or invalid if the control is.
func (c control) dataType() dataType {
	dtype, count := tensor.Undefined, len(c.Ints)+len(c.Floats)+len(c.Bools)
	switch {
	case c.Kind == controlID:
		return c.DataType
	case count != 2, c.Kind < controlStart, c.Kind > controlID:
	case len(c.Ints) == 2:
		dtype = tensor.Int32
	case len(c.Floats) == 2:
		dtype = tensor.Float32
	case len(c.Bools) == 2:
		dtype = tensor.Bool
	}
	return dataType(slices.Index(dtypes, dtype))
}

func (c control) value(s wire.Sequence) (*tensor.Tensor, error) {
	if c.Kind == controlID {
		return idAs(s.ID, c.DataType.dtype())
	}
	at := 0
	if c.Kind == controlReady || c.Kind == controlStart && s.Start || c.Kind == controlEnd && s.End {
		at = 1
	}
	switch {
	case len(c.Ints) > 0:
		return tensor.Scalar(c.Ints[at]), nil
	case len(c.Floats) > 0:
		return tensor.Scalar(c.Floats[at]), nil
	}
	return tensor.Scalar(c.Bools[at]), nil
}

// idAs keeps the low bits of a number.
func idAs(id any, dtype tensor.DType) (*tensor.Tensor, error) {
	switch id := id.(type) {
	case string:
		if dtype == tensor.String {
			return tensor.Scalar(id), nil
		}
	case uint64:
		if dtype != tensor.String {
			return tensor.Cast(tensor.Scalar(id), dtype)
		}
	}
	return nil, fmt.Errorf("sequence_id is a %T, but the model takes it as %v", id, dtype)
}

// Feedback returns the input that each output of the state becomes.
func (c *Config) Feedback() map[string]string {
	feedback := map[string]string{}
	for _, s := range c.states() {
		feedback[s.Output] = s.Input
	}
	return feedback
}

// IsControl reports whether the server, and not the client, gives this input.
func (c *Config) IsControl(input string) bool {
	return slices.ContainsFunc(c.controls(), func(control controlInput) bool { return control.Name == input })
}

// Supply adds the controls to a request's inputs, and at the start of a sequence the initial state.
func (c *Config) Supply(in tenon.Values, s wire.Sequence) error {
	for _, input := range c.controls() {
		t, err := input.Controls[0].value(s)
		if err != nil {
			return err
		}
		in[input.Name] = t.Reshape(c.batched(1, []int{1})...)
	}
	for _, state := range c.states() {
		if s.Start && in[state.Input] == nil {
			t, err := state.first(c.batched(1, state.firstDims))
			if err != nil {
				return err
			}
			in[state.Input] = t
		}
	}
	return nil
}
