package tenonbeam

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/embed"
)

func init() {
	beam.RegisterCoder(reflect.TypeFor[tenon.Values](), encodeValues, decodeValues)
	beam.RegisterCoder(reflect.TypeFor[Failure](), encodeFailure, decodeFailure)
	beam.RegisterCoder(reflect.TypeFor[embed.Result](), encodeResult, decodeResult)
}

// The first number of an encoded value. A streaming job's saved state may hold them, so they never change.
const (
	tagNil = iota
	tagTensor
	tagSequence
	tagMap
	tagOptional
	tagFault
)

// fault stands for a value that was ill made. To refuse to encode it would fail the whole bundle.
type fault struct {
	tensor.Optional // makes it a tensor.Value
	reason          string
}

func (f fault) String() string { return f.reason }

func encodeValues(values tenon.Values) []byte { return appendValues(nil, values) }

func encodeFailure(f Failure) []byte {
	return appendValues(protowire.AppendString(nil, f.Reason), f.Inputs)
}

func encodeResult(r embed.Result) []byte {
	return appendTensor(appendNumbers(nil, r.Tokens, r.Dropped), tensor.Vector(r.Vector...))
}

func decodeResult(data []byte) (r embed.Result, err error) {
	d := decoder{data: data}
	r.Tokens = d.number()
	r.Dropped = d.number()
	r.Vector, err = tensor.Data[float32](d.value())
	return r, cmp.Or(d.err, err)
}

func decodeValues(data []byte) (tenon.Values, error) {
	d := decoder{data: data}
	values := d.values()
	return values, d.err
}

func decodeFailure(data []byte) (Failure, error) {
	d := decoder{data: data}
	f := Failure{Reason: string(d.bytes()), Inputs: d.values()}
	return f, d.err
}

func appendValues(data []byte, values tenon.Values) []byte {
	data = appendNumbers(data, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		data = appendValue(protowire.AppendString(data, name), values[name])
	}
	return data
}

func appendValue(data []byte, value tensor.Value) []byte {
	switch v := value.(type) {
	case *tensor.Tensor:
		return appendTensor(data, v)
	case tensor.Sequence:
		data = appendNumbers(data, tagSequence, int(v.DType), len(v.Items))
		for _, item := range v.Items {
			data = appendValue(data, item)
		}
		return data
	case tensor.Map:
		return appendTensor(appendTensor(appendNumbers(data, tagMap), v.Keys), v.Values)
	case tensor.Optional:
		return appendValue(appendNumbers(data, tagOptional), v.Value)
	case fault:
		return protowire.AppendString(appendNumbers(data, tagFault), v.reason)
	}
	return appendNumbers(data, tagNil)
}

func appendTensor(data []byte, t *tensor.Tensor) []byte {
	switch {
	case t == nil:
		return appendNumbers(data, tagNil)
	case t.Err() != nil:
		return appendValue(data, fault{reason: t.Err().Error()})
	case !t.DType().Valid():
		return appendValue(data, fault{reason: "the tensor has no dtype"})
	}
	data = appendNumbers(appendNumbers(data, tagTensor, int(t.DType()), t.Rank()), t.Dims()...)
	if t.DType() != tensor.String {
		return protowire.AppendBytes(data, t.Bytes())
	}
	texts, _ := tensor.Data[string](t)
	data = appendNumbers(data, len(texts))
	for _, text := range texts {
		data = protowire.AppendString(data, text)
	}
	return data
}

func appendNumbers(data []byte, numbers ...int) []byte {
	for _, n := range numbers {
		data = protowire.AppendVarint(data, uint64(n))
	}
	return data
}

// decoder keeps its first error, and reads zeros from then on.
type decoder struct {
	data []byte
	err  error
}

var errCutShort = errors.New("an encoded row is cut short")

func (d *decoder) fail(err error) { d.data, d.err = nil, cmp.Or(d.err, err) }

func (d *decoder) number() int {
	n, size := protowire.ConsumeVarint(d.data)
	if size < 0 {
		d.fail(errCutShort)
		return 0
	}
	d.data = d.data[size:]
	return int(n)
}

// count reads a number of things that take a byte or more each.
func (d *decoder) count() int {
	n := d.number()
	if n < 0 || n > len(d.data) {
		d.fail(errCutShort)
		return 0
	}
	return n
}

func (d *decoder) bytes() (b []byte) {
	n := d.count()
	b, d.data = d.data[:n], d.data[n:]
	return b
}

func (d *decoder) values() tenon.Values {
	values := tenon.Values{}
	for range d.count() {
		name := string(d.bytes())
		values[name] = d.value()
	}
	return values
}

func (d *decoder) value() tensor.Value {
	switch tag := d.number(); tag {
	case tagNil:
	case tagTensor:
		return d.tensor()
	case tagSequence:
		s := tensor.Sequence{DType: tensor.DType(d.number())}
		for range d.count() {
			s.Items = append(s.Items, d.value())
		}
		return s
	case tagMap:
		keys, _ := d.value().(*tensor.Tensor)
		values, _ := d.value().(*tensor.Tensor)
		return tensor.Map{Keys: keys, Values: values}
	case tagOptional:
		return tensor.Optional{Value: d.value()}
	case tagFault:
		return fault{reason: string(d.bytes())}
	default:
		d.fail(fmt.Errorf("an encoded value has the tag %d, want 0 to %d", tag, tagFault))
	}
	return nil
}

func (d *decoder) tensor() *tensor.Tensor {
	dtype, dims := tensor.DType(d.number()), make([]int, d.count())
	for i := range dims {
		dims[i] = d.number()
	}
	if dtype == tensor.String {
		texts := make([]string, d.count())
		for i := range texts {
			texts[i] = string(d.bytes())
		}
		return tensor.Of(texts, dims...)
	}
	view, err := tensor.FromBytes(dtype, d.bytes(), dims...)
	if err != nil {
		d.fail(err)
		return nil
	}
	return view.Clone() // which aligns it
}
