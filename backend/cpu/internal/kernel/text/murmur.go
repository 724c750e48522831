package text

import (
	"math/bits"
	"unsafe"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/cpu/internal/pace"
	"github.com/tenon/tenon/operator"
)

// murmur3 returns the 32-bit MurmurHash3 of a key.
func murmur3[Byte ~byte](key []Byte, seed uint32) uint32 {
	hash := seed
	for at := 0; at < len(key); at += 4 {
		var word uint32
		for i := range min(4, len(key)-at) {
			word |= uint32(key[at+i]) << (8 * i)
		}
		hash ^= bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593
		if at+4 <= len(key) {
			hash = bits.RotateLeft32(hash, 13)*5 + 0xe6546b64
		}
	}
	hash ^= uint32(len(key))
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}

type hashStrings struct {
	backend.In1[operator.MurmurHash3, string, uint32]
}

func (k hashStrings) Bind(op operator.MurmurHash3, n *backend.Node) (backend.Step, error) {
	return backend.Split(n.Out[0].Len(), 20, func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		pacer := pace.Of(f)
		for i := lo; i < hi; i++ {
			pacer.Spend(10 + len(x[i]))
			y[i] = murmur3(unsafe.Slice(unsafe.StringData(x[i]), len(x[i])), op.Seed)
		}
	}), nil
}

type hashNumbers struct {
	backend.In1[operator.MurmurHash3, backend.Any, uint32]
}

func (k hashNumbers) Bind(op operator.MurmurHash3, n *backend.Node) (backend.Step, error) {
	size := n.In[0].DType.Size()
	return backend.Split(n.Out[0].Len(), 10, func(f *backend.Frame, _, lo, hi int) {
		x, y := k.Args(f)
		for i := lo; i < hi; i++ {
			y[i] = murmur3(x[i*size:][:size], op.Seed)
		}
	}), nil
}
