package serve

import (
	"bytes"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/serve/internal/wire"
)

// asTensors gives values as the protocol carries them.
func asTensors(list []tenon.Port, values tenon.Values) ([]wire.Output, error) {
	described, err := describe("port", list)
	if err != nil {
		return nil, err
	}
	return (&ports{config: new(triton.Config), given: list, outputs: described}).write(values, &wire.Request{})
}

// requestOf makes a request of a response, which has the same form but for one key.
func requestOf(response []byte) []byte {
	return bytes.Replace(response, []byte(`"outputs":`), []byte(`"inputs":`), 1)
}

func bodyOf(inputs []wire.Output) []byte {
	var text []byte
	for piece := range (wire.Response{Outputs: inputs}).Body().JSON {
		text = append(text, piece...)
	}
	return requestOf(text)
}

func TestExportedModelsAnswerAsStored(t *testing.T) {
	chosen := regexp.MustCompile(`sklearn_titanic|xgboost_iris|silero_vad|test_identity_(opt|seq)|test_optional_has|test_if_opt`)
	exported, _ := cases.Find(filepath.Join(cases.Cache(), "real"))
	nodes, _ := cases.Find(filepath.Join(cases.Cache(), "onnx", "node"))
	ran := false
	for _, c := range append(exported, nodes...) {
		if !chosen.MatchString(c.Name()) {
			continue
		}
		ran = true
		t.Run(c.Name(), func(t *testing.T) {
			f := start(t, Config{}, Model{Name: "m", Path: c.Model(), MaxBatch: 64})
			p := f.endpoint().newest.Load()
			in, err := c.Inputs(0, p.taken)
			must(t, err)
			out, err := c.Outputs(0, p.given)
			must(t, err)
			inputs, err := asTensors(p.taken, in)
			must(t, err)
			w := f.post(string(bodyOf(inputs)))
			f.expect(w, 200, "")
			got, err := wire.ReadRequest(requestOf(w.Body.Bytes()), "", func(int64) error { return nil })
			must(t, err)
			want, err := asTensors(p.given, out)
			must(t, err)
			for _, output := range want {
				if err := valuediff.Compare(got.Inputs[output.Name], output.Tensor, c.Tolerance()); err != nil {
					t.Errorf("output %q: %v", output.Name, err)
				}
			}
		})
	}
	if !ran {
		t.Skip("the models are not in the cache")
	}
}
