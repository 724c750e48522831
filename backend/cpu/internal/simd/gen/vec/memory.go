package vec

import (
	"fmt"
	"math"
	"slices"
)

// Const returns x in every lane. It takes no register: it is read from memory at each use.
// In a long formula those reads set the pace, unless [Kernel.Interleave] shares them.
func (k *Kernel) Const(x float64) Vec {
	if k.Double {
		bits := math.Float64bits(x)
		return k.constant(uint32(bits), uint32(bits>>32))
	}
	return k.Bits(math.Float32bits(float32(x)))
}

// Bits is [Kernel.Const] for a pattern of 32 bits.
func (k *Kernel) Bits(pattern uint32) Vec { return k.constant(pattern, pattern) }

func (k *Kernel) constant(low, high uint32) Vec {
	// AVX-512 broadcasts an operand as it loads it; the others need a whole vector.
	m := k.Data(slices.Repeat([]uint32{low, high}, pick(k, 2, 4, 1))...)
	return Vec{constant: &m}
}

// Hold returns v in a register, which it is already unless it is a constant.
func (k *Kernel) Hold(v Vec) Vec {
	load := pick(k, k.Load, k.Load, k.Broadcast)
	switch {
	case v.constant == nil:
		return v
	case k.shared != nil:
		return k.share(*v.constant, load)
	}
	return load(*v.constant)
}

// Zero returns a new vector of zeros.
func (k *Kernel) Zero() Vec {
	v := k.NewVec()
	k.Raw(pick(k, "VMOVI $0, %v.B16", "VXORPS %[1]v, %[1]v, %[1]v", "VPXORD %[1]v, %[1]v, %[1]v"), v)
	return v
}

// Set sets dst to v.
func (k *Kernel) Set(dst, v Vec) {
	v = k.Hold(v)
	v.prefer = dst.register
	k.emit(byArch(k, "VMOV %v.B16, %v.B16", "VMOVAPS %v, %v"), v, dst)
	k.code[len(k.code)-1].isCopy = true
}

// Copy returns a new vector with the value of v, which may then change apart from it.
func (k *Kernel) Copy(v Vec) Vec {
	result := k.NewVec()
	k.Set(result, v)
	return result
}

// Load loads a vector, which need not be aligned.
func (k *Kernel) Load(m Mem) Vec { return k.load("FMOVQ", "VMOVUPS", m) }

func (k *Kernel) load(arm, x86 string, m Mem) Vec {
	v := k.NewVec()
	k.emit(byArch(k, arm, x86)+" %v, %v", k.Reachable(m), v.As(byArch(k, "F", v.prefix)))
	return v
}

// Store stores a vector.
func (k *Kernel) Store(m Mem, v Vec) {
	v = k.Hold(v)
	k.emit(byArch(k, "FMOVQ", "VMOVUPS")+" %v, %v", v.As(byArch(k, "F", v.prefix)), k.Reachable(m))
}

// StoreFirst stores the first lane.
func (k *Kernel) StoreFirst(m Mem, v Vec) {
	k.emit(byArch(k, "FMOV", "VMOVS")+sized(k, "S", "D")+" %v, %v", k.Hold(v).As(byArch(k, "F", "X")), k.Reachable(m))
}

// Factor loads one float to be the last operand of [Kernel.Accumulate], and for
// no other use. On NEON that is cheaper than [Kernel.Broadcast].
func (k *Kernel) Factor(m Mem) Vec {
	v := k.load(sized(k, "FMOVS", "FMOVD"), sized(k, "VBROADCASTSS", "VBROADCASTSD"), m)
	v.isFactor = k.IsNEON()
	return v
}

// Broadcast loads one element into every lane.
func (k *Kernel) Broadcast(m Mem) Vec {
	if k.IsNEON() {
		return k.BroadcastFirst(k.Factor(m))
	}
	if m.pseudo == "FP" { // go vet takes a broadcast from an argument for a move of the wrong size
		v := k.NewVec()
		k.emit(sized(k, "VMOVSS", "VMOVSD")+" %v, %v", m, v.As("X"))
		return k.BroadcastFirst(v)
	}
	return k.Factor(m)
}

// BroadcastFirst returns the first lane of v in every lane.
func (k *Kernel) BroadcastFirst(v Vec) Vec {
	if k.IsNEON() {
		result := k.NewVec()
		k.emit(sized(k, "VDUP %v.S[0], %v.S4", "VDUP %v.D[0], %v.D2"), v, result)
		return result
	}
	return k.X86(sized(k, "VBROADCASTSS", "VBROADCASTSD"), v.As("X"))
}

// BroadcastInt returns the low 32 bits of x in every 32-bit lane.
func (k *Kernel) BroadcastInt(x Int) Vec {
	v := k.NewVec()
	if k.Target == AVX2 {
		k.emit("VMOVD %v, %v", x, v.As("X"))
		return k.X86("VPBROADCASTD", v.As("X"))
	}
	k.emit(byArch(k, "VDUP %v, %v.S4", "VPBROADCASTD %v, %v"), x, v)
	return v
}

// Widen loads an element for each 32-bit lane: an integer of 8 or 16 bits as
// int32, or a [Float16] or [BFloat16] as float32.
func (k *Kernel) Widen(t Type, m Mem) Vec {
	if t == BFloat16 {
		return k.ShiftLeft(k.Widen(Uint16, m), 16)
	}
	mnemonic := map[Type]string{Int8: "VPMOVSXBD", Uint8: "VPMOVZXBD", Int16: "VPMOVSXWD", Uint16: "VPMOVZXWD", Float16: "VCVTPH2PS"}
	v := k.load([]string{1: "FMOVS", 2: "FMOVD"}[t.Size()], mnemonic[t], m)
	if !k.IsNEON() {
		return v
	}
	if t == Float16 {
		return k.NEON(0x0e217800, "fcvtl %v.4s, %v.4h", v)
	}
	extend, encoding := "sxtl", uint32(0x0f00a400)
	if t == Uint8 || t == Uint16 {
		extend, encoding = "uxtl", 0x2f00a400
	}
	if t.Size() == 1 {
		v = k.NEON(encoding|8<<16, extend+" %v.8h, %v.8b", v)
	}
	return k.NEON(encoding|16<<16, extend+" %v.4s, %v.4h", v)
}

// Narrow stores each 32-bit lane: a float32 as the nearest [Float16], or an
// int32, which must fit, as an integer of 8 or 16 bits.
func (k *Kernel) Narrow(t Type, m Mem, v Vec) {
	m = k.Reachable(m)
	switch {
	case k.IsNEON():
		if t == Float16 {
			v = k.NEON(0x0e216800, "fcvtn %v.4h, %v.4s", v)
		} else {
			v = k.NEON(0x0e612800, "xtn %v.4h, %v.4s", v)
		}
		if t.Size() == 1 {
			v = k.NEON(0x0e212800, "xtn %v.8b, %v.8h", v)
		}
		k.emit([]string{1: "FMOVS", 2: "FMOVD"}[t.Size()]+" %v, %v", v.As("F"), m)
	case t == Float16:
		k.x86("VCVTPS2PH", 0, v, m)
	case k.IsAVX512():
		k.x86([]string{1: "VPMOVDB", 2: "VPMOVDW"}[t.Size()], v, m)
	default:
		high, packed := k.NewVec().As("X"), k.NewVec().As("X")
		k.x86("VEXTRACTI128", 1, v, high)
		k.x86(map[bool]string{true: "VPACKUSDW", false: "VPACKSSDW"}[t == Uint16], high, v.As("X"), packed)
		if t.Size() == 1 {
			k.x86(map[Type]string{Int8: "VPACKSSWB", Uint8: "VPACKUSWB"}[t], packed, packed, packed)
		}
		k.x86([]string{1: "VMOVQ", 2: "VMOVDQU"}[t.Size()], packed, m)
	}
}

// Tail is the first few lanes of a vector of floats. A nil Tail is all of them.
type Tail struct {
	k     *Kernel
	count Int
	mask  Mask
}

// Tail returns the first count lanes, from 1 to all. It holds a mask on x86, and
// count, which must then not change, on NEON.
func (k *Kernel) Tail(count Int) *Tail {
	t := &Tail{k: k, count: count}
	switch {
	case k.IsAVX512():
		ones := k.Int(-1)
		t.mask = k.NewMask()
		k.emit("BZHIL %v, %v, %v", count, ones, ones)
		k.emit("KMOVW %v, %v", ones, t.mask)
	case !k.IsNEON():
		t.mask = k.firstLanes(count)
	}
	return t
}

// firstLanes reads a mask from a window that slides over ones and then zeros.
func (k *Kernel) firstLanes(count Int) Mask {
	words := k.Bytes() / 4
	window := k.Data(append(slices.Repeat([]uint32{math.MaxUint32}, words), make([]uint32, words)...)...)
	return Mask{k.Load(window.Indexed(k.Minus(k.Lanes(), count), k.ElemSize()))}
}

// Mask returns the tail's lanes as a mask.
func (t *Tail) Mask() Mask {
	if t.k.IsNEON() {
		return t.k.firstLanes(t.count)
	}
	return t.mask
}

// LoadTail loads the tail's lanes, and touches no other memory. The other lanes are 0.
func (k *Kernel) LoadTail(m Mem, t *Tail) Vec {
	switch {
	case t == nil:
		return k.Load(m)
	case k.IsAVX512():
		return k.X86(k.float("VMOVU")+".Z", m, t.mask)
	case !k.IsNEON():
		return k.X86(k.float("VMASKMOV"), m, t.mask)
	}
	v := k.Zero()
	k.eachLane(m, t, func(address Int, lane string) { k.Raw("VLD1.P %d(%v), %v."+lane, k.ElemSize(), address, v) })
	return v
}

// StoreTail stores the tail's lanes.
func (k *Kernel) StoreTail(m Mem, v Vec, t *Tail) {
	v = k.Hold(v)
	switch {
	case t == nil:
		k.Store(m, v)
	case k.IsNEON():
		k.eachLane(m, t, func(address Int, lane string) { k.Raw("VST1.P %v."+lane+", %d(%v)", v, k.ElemSize(), address) })
	default:
		k.x86(k.float(pick(k, "", "VMASKMOV", "VMOVU")), v, t.mask, m)
	}
}

// eachLane stands in for the masked moves that NEON lacks.
func (k *Kernel) eachLane(m Mem, t *Tail, move func(address Int, lane string)) {
	address, end := k.Address(m), k.NewLabel()
	for lane := range k.Lanes() {
		if lane > 0 {
			k.JumpIf(t.count.Is(lane), end)
		}
		move(address, fmt.Sprintf("%s[%d]", sized(k, "S", "D"), lane))
	}
	k.Place(end)
}
