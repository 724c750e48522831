package embed

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"

	"github.com/tenon/tenon/text/internal/activation"
	"github.com/tenon/tenon/text/internal/folder"
	"github.com/tenon/tenon/text/internal/safetensors"
)

// layer is a module that follows the pooling.
type layer struct {
	path    string
	in, out int                       // 0 if it takes any width
	apply   func([]float32) []float32 // which may change what it is given
}

// readWeights returns a module's NAME.weight, which has the dims, and if it is biased NAME.bias, which has the first of them.
func readWeights(f *folder.Folder, module, name string, biased bool, dims ...int) (weight, bias []float32, err error) {
	file := path.Join(module, "model.safetensors")
	data, err := f.Bytes(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; if the module has only a pytorch_model.bin, in Python SentenceTransformer(FOLDER).save(FOLDER) writes it", err)
	}
	if err != nil {
		return nil, nil, err
	}
	weight, err = safetensors.Floats(data, name+".weight", dims...)
	if err == nil && len(weight) == 0 {
		err = fmt.Errorf("tensor %q is empty", name+".weight")
	}
	if err == nil && biased {
		bias, err = safetensors.Floats(data, name+".bias", dims[0])
	}
	if err != nil {
		return nil, nil, f.Errorf(file, "%w", err)
	}
	return weight, bias, nil
}

func readDense(f *folder.Folder, module string) (layer, error) {
	c := struct {
		In         int    `json:"in_features"`
		Out        int    `json:"out_features"`
		Bias       bool   `json:"bias"`
		Activation string `json:"activation_function"`
	}{Bias: true, Activation: "torch.nn.Tanh"}
	name := path.Join(module, "config.json")
	if err := f.ReadStrictly(name, &c); err != nil {
		return layer{}, err
	}
	activate, err := activation.Named(c.Activation)
	if err != nil {
		return layer{}, f.Errorf(name, "%w", err)
	}
	matrix, bias, err := readWeights(f, module, "linear", c.Bias, c.Out, c.In)
	apply := func(x []float32) []float32 {
		y := make([]float32, c.Out)
		copy(y, bias)
		for i := range y {
			y[i] += float32(dot(matrix[i*c.In:][:c.In], x))
		}
		activate(y)
		return y
	}
	return layer{module, c.In, c.Out, apply}, err
}

func readLayerNorm(f *folder.Folder, module string) (layer, error) {
	const epsilon = 1e-5 // PyTorch's default, which the module cannot change
	var c struct {
		Width int `json:"dimension"`
	}
	if err := f.ReadStrictly(path.Join(module, "config.json"), &c); err != nil {
		return layer{}, err
	}
	scale, bias, err := readWeights(f, module, "norm", true, c.Width)
	apply := func(x []float32) []float32 {
		var average float64
		for _, v := range x {
			average += float64(v) / float64(len(x))
		}
		for i, v := range x {
			x[i] = float32(float64(v) - average)
		}
		deviation := float32(math.Sqrt(dot(x, x)/float64(len(x)) + epsilon))
		for i, v := range x {
			x[i] = v/deviation*scale[i] + bias[i]
		}
		return x
	}
	return layer{module, c.Width, c.Width, apply}, err
}

// normalize scales a vector to length 1, and leaves zeros as they are.
func normalize(x []float32) []float32 {
	length := max(math.Sqrt(dot(x, x)), 1e-12)
	for i, v := range x {
		x[i] = float32(float64(v) / length)
	}
	return x
}

// isUnit reports whether a vector has length 1, as nearly as half precision can.
func isUnit(x []float32) bool { return math.Abs(dot(x, x)-1) < 2e-3 }

func dot(a, b []float32) (sum float64) {
	for i, x := range a {
		sum += float64(x) * float64(b[i])
	}
	return sum
}
