package triton

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// Port is an input or output as clients see it. If it has a Reshape, the model sees that shape in place of Dims.
type Port struct {
	Name        string    `pb:"name,1"`
	DataType    dataType  `pb:"data_type,2"`
	Format      format    `pb:"format,3"` // only for clients to read
	Dims        []int     `pb:"dims,4"`
	Reshape     *reshaped `pb:"reshape,5"`
	ShapeTensor bool      `pb:"is_shape_tensor,6"`
	Ragged      bool      `pb:"allow_ragged_batch,7"`
	Optional    bool      `pb:"optional,8"` // likewise
	NonLinear   bool      `pb:"is_non_linear_format_io,9,omitzero"`

	_ struct{}
}

// Output is a [Port] with the numbers that an output's fields have.
type Output struct {
	Name        string   `pb:"name,1"`
	DataType    dataType `pb:"data_type,2"`
	Format      format
	Dims        []int     `pb:"dims,3"`
	Reshape     *reshaped `pb:"reshape,5"`
	ShapeTensor bool      `pb:"is_shape_tensor,6"`
	Ragged      bool
	Optional    bool
	NonLinear   bool `pb:"is_non_linear_format_io,7,omitzero"`

	// Labels serve only the classification extension, which is refused.
	_ struct{} `ignore:"label_filename"`
}

type reshaped struct {
	Shape []int `pb:"shape,1"`
}

type format int32

func (format) Names() []string { return []string{"FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NCHW"} }

// OutputPorts returns the outputs that the config lists.
func (c *Config) OutputPorts() []Port {
	return lists.Map(c.Outputs, func(output Output) Port { return Port(output) })
}

func (p Port) check() error {
	if p.Ragged || p.ShapeTensor || p.NonLinear {
		return errors.New("allow_ragged_batch, is_shape_tensor and is_non_linear_format_io are not supported")
	}
	if p.Reshape != nil && !slices.Equal(fixedRuns(p.Dims), fixedRuns(p.Reshape.Shape)) {
		return fmt.Errorf("dims are %v and reshape is %v, want as many -1 in each, and as many elements between them", p.Dims, p.Reshape.Shape)
	}
	return nil
}

// fixedRuns returns the products of the dims between those that vary.
func fixedRuns(dims []int) []int {
	runs := []int{1}
	for _, d := range dims {
		if d == -1 {
			runs = append(runs, 1)
		} else {
			runs[len(runs)-1] *= d
		}
	}
	return runs
}

// Fit returns an error unless the model has each tensor that the config names, with its data type.
func (c *Config) Fit(inputs, outputs []tenon.Port) error {
	listed := slices.Clone(c.Inputs)
	for _, control := range c.controls() {
		listed = append(listed, Port{Name: control.Name, DataType: control.Controls[0].dataType()})
	}
	for _, state := range c.states() {
		listed = append(listed, Port{Name: state.Input, DataType: state.DataType})
	}
	return errors.Join(fit("input", listed, inputs), fit("output", c.OutputPorts(), outputs))
}

func fit(kind string, listed []Port, ports []tenon.Port) error {
	for _, p := range listed {
		at := slices.IndexFunc(ports, func(port tenon.Port) bool { return port.Name == p.Name })
		if at < 0 {
			return fmt.Errorf("%s names %s %q, which the model lacks", ConfigName, kind, p.Name)
		}
		if has := ports[at].Type; has.Kind == operator.KindTensor && has.DType != p.DataType.dtype() {
			return fmt.Errorf("%s gives %s %q as %v, but the model has %v", ConfigName, kind, p.Name, p.DataType.dtype(), has)
		}
	}
	return nil
}

// Lists reports whether the config names this output.
func (c *Config) Lists(output string) bool {
	return slices.ContainsFunc(c.Outputs, func(p Output) bool { return p.Name == output })
}

// Shape returns a port's dims as clients see them.
func (c *Config) Shape(p Port) []int { return c.batched(-1, p.Dims) }

func (c *Config) batched(rows int, dims []int) []int {
	if c.MaxBatchSize > 0 {
		return append([]int{rows}, dims...)
	}
	return append([]int{}, dims...)
}

// ReshapeInputs replaces the clients' tensors by the model's.
func (c *Config) ReshapeInputs(in tenon.Values) error {
	for _, p := range c.Inputs {
		if p.Reshape != nil {
			if err := reshape(in, p.Name, c.Shape(p), c.batched(-1, p.Reshape.Shape)); err != nil {
				return fmt.Errorf("input %q: %w", p.Name, err)
			}
		}
	}
	return nil
}

// ReshapeOutputs replaces the model's tensors by the clients'.
func (c *Config) ReshapeOutputs(out tenon.Values) error {
	for _, p := range c.Outputs {
		if p.Reshape != nil {
			if err := reshape(out, p.Name, c.batched(-1, p.Reshape.Shape), c.Shape(Port(p))); err != nil {
				return fmt.Errorf("output %q: %w", p.Name, err)
			}
		}
	}
	return nil
}

// reshape gives the dims that vary in to the sizes of those that vary in from, in order.
func reshape(values tenon.Values, name string, from, to []int) error {
	t, given := values[name].(*tensor.Tensor)
	if !given {
		return nil
	}
	if !slices.EqualFunc(t.Dims(), from, func(got, want int) bool { return want == -1 || got == want }) {
		return fmt.Errorf("got %v, want the shape %v that %s gives", t, from, ConfigName)
	}
	for axis, d := range from {
		if d == -1 {
			to[slices.Index(to, -1)] = t.Dims()[axis]
		}
	}
	t = t.Reshape(to...)
	values[name] = t
	return t.Err()
}
