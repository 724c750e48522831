package weights

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// digest stands for a constant's bytes. The seeds are random, so a model cannot be made to collide.
type digest [2]uint64

var digestSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(data []byte) digest {
	return digest{maphash.Bytes(digestSeeds[0], data), maphash.Bytes(digestSeeds[1], data)}
}

// ConstantKey is the key of a plain constant.
func ConstantKey(t *tensor.Tensor) string {
	return fmt.Sprint(t.DType(), t.Len(), digestOf(t.Bytes()))
}

// Loading is what a kernel's Load sees, but for the operator.
type Loading struct {
	kernel  string
	rank    int             // among the candidates, whose names may be equal
	in, out []operator.Info // without constants
	digests map[int]digest  // by input
}

// NewLoading describes a load, but for the contents of constants, which [Loading.Hash] adds.
func NewLoading(kernel string, rank int, in, out []operator.Info) Loading {
	l := Loading{kernel: kernel, rank: rank, in: slices.Clone(in), out: slices.Clone(out), digests: map[int]digest{}}
	for _, infos := range [][]operator.Info{l.in, l.out} {
		for i := range infos {
			infos[i].Const = nil
		}
	}
	return l
}

// Key leaves out the names of dims, which differ between plans, and which Tenon's kernels do not heed.
func (l Loading) Key() string {
	var key strings.Builder
	fmt.Fprint(&key, l.kernel, " ", l.rank, " ", len(l.in), l.digests)
	for _, info := range slices.Concat(l.in, l.out) {
		fmt.Fprint(&key, ";", info.Kind, info.DType, info.Elem, info.Ranked(), numbersOf(info.Shape), numbersOf(info.Values))
	}
	return key.String()
}

func numbersOf(dims []tensor.Dim) []tensor.Dim {
	dims = slices.Clone(dims)
	for i, d := range dims {
		if _, fixed := d.Int(); !fixed {
			dims[i] = tensor.Unknown()
		}
	}
	return dims
}

// Hash adds the contents of a constant input to the key.
func (l Loading) Hash(input int, data []byte) { l.digests[input] = digestOf(data) }

// Input returns the type of an input.
func (l Loading) Input(i int) operator.Info { return l.in[i] }
