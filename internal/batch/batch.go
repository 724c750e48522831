// Package batch runs several requests to a model as one.
//
// The tenonbeam module imports it, and may be built with a later version of this
// module than its own, so what is exported here must stay as it is.
package batch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/tensor"
)

// Open opens a model with [tenon.Batchable], or failing that without, and then gives the reason as alone.
func Open(open func(...tenon.Option) (*tenon.Model, error), options []tenon.Option) (m *tenon.Model, alone, err error) {
	m, alone = open(append(slices.Clip(options), tenon.Batchable())...)
	if alone == nil {
		return m, nil, nil
	}
	m, err = open(options...)
	return m, alone, err
}

// Kind returns a request's number of rows, and a key that is the same for those
// that may be joined with it. For one that must run alone it returns 0 rows.
func Kind(in tenon.Values) (key string, rows int) {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(in)) {
		t, _ := in[name].(*tensor.Tensor)
		if t == nil || t.Err() != nil || t.Rank() == 0 || t.Len() == 0 || rows > 0 && t.Dims()[0] != rows {
			return "", 0
		}
		rows = t.Dims()[0]
		text = fmt.Append(strconv.AppendQuote(text, name), t.DType(), t.Dims()[1:])
	}
	return string(text), rows
}

// Result is the outcome of one request.
type Result struct {
	Out tenon.Values
	Err error
}

// RunFunc runs a model that was opened with [tenon.Batchable].
type RunFunc func(context.Context, tenon.Values) (tenon.Values, error)

// Run runs requests of one [Kind] together. If that fails it tries each half,
// so an error is given only to a request that has failed alone, or when ctx ends.
func Run(ctx context.Context, run RunFunc, requests []tenon.Values) []Result {
	if len(requests) == 1 {
		out, err := run(ctx, requests[0])
		return []Result{{out, err}}
	}
	if ctx.Err() != nil || len(requests) == 0 {
		return slices.Repeat([]Result{{Err: ctx.Err()}}, len(requests))
	}
	in, ends := join(requests)
	if out, err := run(ctx, in); err == nil {
		if results, err := cut(out, ends); err == nil {
			return results
		}
	}
	half := len(requests) / 2
	return append(Run(ctx, run, requests[:half]), Run(ctx, run, requests[half:])...)
}

// join returns the requests as one, and where each one's rows end.
func join(requests []tenon.Values) (joined tenon.Values, ends []int) {
	joined, ends = tenon.Values{}, make([]int, len(requests))
	parts := make([]*tensor.Tensor, len(requests))
	for name := range requests[0] {
		rows := 0
		for i, request := range requests {
			parts[i] = request[name].(*tensor.Tensor)
			rows += parts[i].Dims()[0]
			ends[i] = rows
		}
		joined[name] = Join(parts, slices.Concat([]int{rows}, parts[0].Dims()[1:]))
	}
	return joined, ends
}

var errRows = errors.New("an output does not have the inputs' rows")

func cut(out tenon.Values, ends []int) ([]Result, error) {
	results, rows := make([]Result, len(ends)), ends[len(ends)-1]
	start := 0
	for i, end := range ends {
		results[i].Out = make(tenon.Values, len(out))
		for name, value := range out {
			if t, ok := value.(*tensor.Tensor); ok && t.Rank() > 0 && t.Dims()[0] == rows {
				results[i].Out[name] = Rows(t, start, end)
			} else if s, ok := value.(tensor.Sequence); ok && len(s.Items) == rows {
				results[i].Out[name] = tensor.Sequence{DType: s.DType, Items: s.Items[start:end:end]}
			} else {
				return nil, errRows
			}
		}
		start = end
	}
	return results, nil
}

// Join copies one or more tensors of one dtype, in order, into a tensor with the given dims.
func Join(parts []*tensor.Tensor, dims []int) *tensor.Tensor {
	joined := tensor.New(parts[0].DType(), dims...)
	bytes := joined.Bytes()
	texts, _ := tensor.Data[string](joined)
	for _, part := range parts {
		if part.DType() == tensor.String {
			more, _ := tensor.Data[string](part)
			texts = texts[copy(texts, more):]
		} else {
			bytes = bytes[copy(bytes, part.Bytes()):]
		}
	}
	return joined
}

// Rows returns a view of a range of the first axis, which must not be empty.
func Rows(t *tensor.Tensor, start, end int) *tensor.Tensor {
	dims, width := slices.Concat([]int{end - start}, t.Dims()[1:]), t.Len()/t.Dims()[0]
	if t.DType() == tensor.String {
		texts, _ := tensor.Data[string](t)
		return tensor.Of(texts[start*width:end*width], dims...)
	}
	width *= t.DType().Size()
	view, _ := tensor.FromBytes(t.DType(), t.Bytes()[start*width:end*width], dims...) // the dims fit
	return view
}
