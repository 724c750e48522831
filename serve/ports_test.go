package serve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/serve/internal/triton"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/tensor"
)

func TestContainersTravelAsTensors(t *testing.T) {
	floats, keys := operator.Tensor(tensor.Float32, tensor.Fixed(2)), tensor.Vector("a", "b")
	scores := operator.MapOf(tensor.String, operator.Tensor(tensor.Float32))
	first, second, both := tensor.Vector[float32](1, 2), tensor.Vector[float32](3, 4), tensor.Of([]float32{1, 2, 3, 4}, 2, 2)
	type tensors = map[string]*tensor.Tensor
	for _, c := range []struct {
		info  operator.Info
		sent  tensors
		value tensor.Value
	}{
		{scores, tensors{"v": first, "v.keys": keys}, tensor.Map{Keys: keys, Values: first}},
		{operator.SequenceOf(floats), tensors{"v": both}, tensor.Sequence{DType: tensor.Float32, Items: []tensor.Value{first, second}}},
		{operator.SequenceOf(scores), tensors{"v": both, "v.keys": keys},
			tensor.Sequence{Items: []tensor.Value{tensor.Map{Keys: keys, Values: first}, tensor.Map{Keys: keys, Values: second}}}},
		{operator.OptionalOf(floats), tensors{"v": first}, first},
		{operator.OptionalOf(floats), tensors{}, nil},
	} {
		list := []tenon.Port{{Name: "v", Type: c.info}}
		p := &ports{config: new(triton.Config), taken: list, given: list}
		var err error
		p.outputs, err = describe("output", list)
		if err != nil {
			t.Fatal(err)
		}
		in, err := p.read(&wire.Request{Inputs: c.sent})
		if diff := cmp.Diff(c.value, in["v"]); err != nil || diff != "" || len(in) > 1 {
			t.Errorf("reading %v: got %v, %v\n%s", c.info, in, err, diff)
		}
		if c.info.Kind == operator.KindOptional {
			c.value = tensor.Optional{Value: c.value}
		}
		outputs, err := p.write(tenon.Values{"v": c.value}, &wire.Request{})
		got := tensors{}
		for _, output := range outputs {
			got[output.Name] = output.Tensor
		}
		if diff := cmp.Diff(c.sent, got); err != nil || diff != "" {
			t.Errorf("writing %v: %v\n%s", c.info, err, diff)
		}
	}
	p := &ports{config: new(triton.Config), taken: []tenon.Port{{Name: "v", Type: scores}}}
	if _, err := p.read(&wire.Request{Inputs: tensors{"v": first}}); !strings.Contains(fmt.Sprint(err), `as many keys under its name and ".keys"`) {
		t.Errorf("a map without keys gives %v", err)
	}
	p.taken[0].Type = operator.SequenceOf(floats)
	if _, err := p.read(&wire.Request{Inputs: tensors{"v": tensor.New(tensor.Float32, 1<<30, 0)}}); !strings.Contains(fmt.Sprint(err), "at most 65536 items") {
		t.Errorf("a long sequence gives %v", err)
	}
}
