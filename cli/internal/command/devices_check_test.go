package command

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// brokenGelu is a backend whose one kernel is wrong in the last element of a tensor that has at least so many.
func brokenGelu(wrongFrom int) tenon.Extension {
	return tenon.Extension{Backend: "mine", Kernels: backend.Func[func(float32) float32]("plain", func(op operator.Gelu, f *backend.Frame) error {
		x, y := backend.In[float32](f, 0), backend.Out[float32](f, 0)
		for i := range x {
			v := float64(x[i])
			share := math.Erf(v / math.Sqrt2)
			if op.Tanh {
				share = math.Tanh(math.Sqrt(2/math.Pi) * (v + 0.044715*v*v*v))
			}
			y[i] = float32(max(v, -100) * (1 + share) / 2)
		}
		if len(y) >= wrongFrom {
			y[len(y)-1]++
		}
		return nil
	})}
}

func TestCheckFindsABrokenKernel(t *testing.T) {
	for _, c := range []struct {
		name, flags string
		wrongFrom   int
		code        int
		want        string
	}{
		{"it is right", "--check --backend mine --ops Gelu", 1 << 30, 0, `ok +Gelu, many elements, float32.*\n(?s:.*)0 differ`},
		{"it is always wrong", "--check --backend mine --ops Gelu", 1, exitDiffers, `FAIL +Gelu\(float32\)`},
		{"only a large case shows it", "--check --backend mine --ops Gelu", 1 << 20, exitDiffers, `FAIL +Gelu, many elements`},
		{"the built-in kernels", "--check --backend cpu --ops Gelu", 1, 0, `ok +Gelu, many elements, float32.*\n(?s:.*)0 differ`},
		{"it lacks the operator", "--check --backend mine --ops Conv", 1, exitUsage, `mine has no kernel for "Conv"`},
		{"nothing is to be checked", "--backend mine", 1, exitUsage, `need --check`},
	} {
		var out strings.Builder
		code := Execute(t.Context(), strings.Fields("devices "+c.flags), Streams{Out: &out, Err: &out}, []tenon.Extension{brokenGelu(c.wrongFrom)})
		if code != c.code || !regexp.MustCompile(c.want).MatchString(out.String()) {
			t.Errorf("%s: got the code %d, want %d and %s in:\n%s", c.name, code, c.code, c.want, &out)
		}
	}
}
