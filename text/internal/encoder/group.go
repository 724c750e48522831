package encoder

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/text/tokenizer"
)

// A run's fixed cost is a pass over the weights, which on one core takes as long as about six tokens do.
const (
	// maxPadding is the most tokens that a text is padded by, so that joining always saves more than it costs.
	maxPadding = 4
	// groupTokens is the size of run at which the fixed cost is lost in the rest. Larger ones only spill from the cache.
	groupTokens = 192
)

// joining says which texts may share a run.
type joining int

const (
	untried joining = iota
	never
	equalLengths
	nearLengths
)

// groups returns the indices of the texts of each run. The longest come first, so that the workers end together.
func groups(texts []tokenizer.Encoding, j joining) [][]int {
	length := func(i int) int { return len(texts[i].IDs) }
	order := lists.Range(0, len(texts))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(length(b), length(a)) })
	var all [][]int
	for len(order) > 0 {
		longest := length(order[0])
		shortest := longest
		if j == nearLengths {
			shortest = max(longest-maxPadding, 1)
		}
		size := 1
		for j != never && size < len(order) && (size+1)*longest <= groupTokens && length(order[size]) >= shortest {
			size++
		}
		all = append(all, order[:size])
		order = order[size:]
	}
	return all
}

// plan groups texts as far as the network allows. It finds that out when there is first something to gain.
func (e *Encoder) plan(ctx context.Context, texts []tokenizer.Encoding) [][]int {
	best := groups(texts, nearLengths)
	if len(best) == len(texts) {
		return best
	}
	e.probing.Lock()
	defer e.probing.Unlock()
	if e.joining == untried {
		found := e.probe(ctx)
		if ctx.Err() != nil {
			return groups(texts, never)
		}
		e.joining = found
	}
	return groups(texts, e.joining)
}

// probe compares a text's result alone and in company. The graph proves that rows stay apart, but not that padding
// is masked, which in MobileBERT or ConvBERT it is not; nor that low precision does not magnify a change in rounding.
func (e *Encoder) probe(ctx context.Context) joining {
	if !e.batchable || e.feeder.fixedLength > 0 {
		return never
	}
	encode := func(length int) (tokenizer.Encoding, error) {
		return e.Tokenizer.Encode(strings.Repeat("The cats sit by a dog. ", 4), tokenizer.Options{MaxLength: length})
	}
	length := min(12, cmp.Or(e.MaxTokens(), math.MaxInt))
	long, longErr := encode(length)
	short, shortErr := encode(max(1, length-maxPadding))
	if longErr != nil || shortErr != nil || len(short.IDs) == 0 {
		return never
	}
	alone, err := e.run(ctx, []tokenizer.Encoding{short})
	if err != nil {
		return never
	}
	agrees := func(other tokenizer.Encoding) bool {
		joined, err := e.run(ctx, []tokenizer.Encoding{other, short})
		return err == nil && isClose(joined[1], alone[0])
	}
	switch {
	case e.feeder.hasMask && len(long.IDs) > len(short.IDs) && agrees(long):
		return nearLengths
	case agrees(short):
		return equalLengths
	}
	return never
}

// isClose reports whether two results differ by no more than float32's rounding would make them.
func isClose(got, want []float32) bool {
	const tolerance = 1e-5
	var difference, size float64
	for i := range min(len(got), len(want)) {
		difference = math.Hypot(difference, float64(got[i]-want[i]))
		size = math.Hypot(size, float64(want[i]))
	}
	return len(got) == len(want) && difference <= tolerance*size
}
