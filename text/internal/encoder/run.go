package encoder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/tokenizer"
)

// window is the most texts whose tokens are held at a time.
const window = 1024

var (
	// ErrTooLong says that a text would be truncated.
	ErrTooLong = errors.New("the text is too long")
	// ErrEmpty says that a text gives the network nothing to run on.
	ErrEmpty = errors.New("the text has no tokens")
)

// TextError is a fault with one of a call's texts.
type TextError struct {
	Index int
	Err   error
}

func (e *TextError) Error() string { return fmt.Sprintf("text %d: %v", e.Index, e.Err) }

func (e *TextError) Unwrap() error { return e.Err }

// Length says how much of a text the model read.
type Length struct {
	Tokens  int // that it read, with the special ones and any prompt's
	Dropped int // that were cut off
}

// Truncated reports whether some of the text was cut off.
func (l Length) Truncated() bool { return l.Dropped > 0 }

// LengthOf returns that of a text's tokens.
func LengthOf(text tokenizer.Encoding) Length { return Length{len(text.IDs), text.Dropped} }

// Map returns what read makes of each text's output: a row, or a row for each token. It is nil for a text
// with no tokens. Encode and read are called from several goroutines, and read may change and keep the output.
func Map[T any](
	ctx context.Context, e *Encoder, count int,
	encode func(i int) (tokenizer.Encoding, error),
	read func(i int, text tokenizer.Encoding, output []float32) (T, error),
) ([]T, error) {
	results := make([]T, count)
	for start := 0; start < count; start += window {
		texts := make([]tokenizer.Encoding, min(window, count-start))
		err := e.parallel(ctx, len(texts), func(i int) (err error) {
			texts[i], err = encode(start + i)
			if text := texts[i]; e.refuseLong && text.Truncated() {
				err = fmt.Errorf("%w: it has %d tokens, and the model reads %d", ErrTooLong, len(text.IDs)+text.Dropped, e.MaxTokens())
			}
			return ofText(start+i, err)
		})
		if err != nil {
			return nil, err
		}
		err = e.runAll(ctx, texts, func(i int, output []float32) (err error) {
			results[start+i], err = read(start+i, texts[i], output)
			return ofText(start+i, err)
		})
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func ofText(index int, err error) error {
	if err == nil {
		return nil
	}
	return &TextError{index, err}
}

func (e *Encoder) runAll(ctx context.Context, texts []tokenizer.Encoding, read func(i int, output []float32) error) error {
	groups := e.plan(ctx, texts)
	return e.parallel(ctx, len(groups), func(g int) error {
		members := lists.Pick(texts, groups[g])
		outputs, err := e.run(ctx, members)
		if err != nil {
			return err
		}
		for row, i := range groups[g] {
			if err := read(i, outputs[row]); err != nil {
				return err
			}
		}
		return nil
	})
}

// parallel does count jobs in their order, some at a time, and returns the error of the earliest that failed.
func (e *Encoder) parallel(ctx context.Context, count int, job func(i int) error) error {
	var next atomic.Int64
	faults := make([]error, count)
	work := func() {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			faults[i] = ctx.Err()
			if faults[i] == nil {
				faults[i] = job(i)
			}
			if faults[i] != nil {
				next.Store(int64(count))
			}
		}
	}
	var others sync.WaitGroup
	for range min(count, cap(e.slots)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return cmp.Or(faults...)
}

// run returns each text's output, without that of its padding. The first text is the longest.
func (e *Encoder) run(ctx context.Context, texts []tokenizer.Encoding) ([][]float32, error) {
	outputs := make([][]float32, len(texts))
	if len(texts[0].IDs) == 0 {
		return outputs, nil
	}
	length := max(len(texts[0].IDs), e.feeder.fixedLength)
	in, err := e.feeder.inputs(texts, length)
	if err != nil {
		return nil, err
	}
	select {
	case e.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	out, err := e.Model.Run(ctx, in)
	<-e.slots
	if err != nil {
		return nil, err
	}
	values, err := e.floatsOf(out[e.Output.Name], len(texts), length)
	if err != nil {
		return nil, fmt.Errorf("output %q: %w", e.Output.Name, err)
	}
	stride := len(values) / len(texts)
	for i, text := range texts {
		size := stride
		if e.Output.PerToken {
			size = stride / length * len(text.IDs)
		}
		outputs[i] = values[i*stride:][:size:size]
	}
	return outputs, nil
}

func (e *Encoder) floatsOf(output tensor.Value, rows, length int) ([]float32, error) {
	t, isTensor := output.(*tensor.Tensor)
	if !isTensor {
		return nil, errors.New("it is no tensor")
	}
	want := []int{rows, length}[:e.Output.rank()-1]
	last := t.Rank() - 1
	if t.Len() == 0 || last != len(want) || !slices.Equal(t.Dims()[:last], want) || e.Output.Width > 0 && t.Dims()[last] != e.Output.Width {
		return nil, fmt.Errorf("its dims are %v for %d texts of %d tokens, want %v", t.Dims(), rows, length, e.Output)
	}
	t, err := as(tensor.Float32, t)
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](t)
}

// CheckFinite refuses a result that would spoil every comparison with it.
func CheckFinite(result []float32) error {
	for _, x := range result {
		if math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) {
			return fmt.Errorf("the model gives %v, want finite numbers", x)
		}
	}
	return nil
}
