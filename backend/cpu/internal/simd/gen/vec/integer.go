package vec

import "fmt"

// binaryInt emits an operation on 32-bit lanes, of the given NEON arrangement.
func (k *Kernel) binaryInt(x86 string, encoding uint32, neon, arrangement string, a, b Vec) Vec {
	if k.IsNEON() {
		return k.NEON(encoding, fmt.Sprintf("%s %%v.%s, %%v.%[2]s, %%v.%[2]s", neon, arrangement), a, b)
	}
	return k.binaryX86(x86, a, b)
}

// And returns the bits that are set in both.
func (k *Kernel) And(a, b Vec) Vec {
	return k.binaryInt(k.float("VAND"), 0x4e201c00, "and", "16b", a, b)
}

// Or returns the bits that are set in either.
func (k *Kernel) Or(a, b Vec) Vec { return k.binaryInt(k.float("VOR"), 0x4ea01c00, "orr", "16b", a, b) }

// Xor returns the bits that differ.
func (k *Kernel) Xor(a, b Vec) Vec {
	return k.binaryInt(k.float("VXOR"), 0x6e201c00, "eor", "16b", a, b)
}

// AddInt returns a + b as int32.
func (k *Kernel) AddInt(a, b Vec) Vec { return k.binaryInt("VPADDD", 0x4ea08400, "add", "4s", a, b) }

// SubInt returns a - b as int32.
func (k *Kernel) SubInt(a, b Vec) Vec { return k.binaryInt("VPSUBD", 0x6ea08400, "sub", "4s", a, b) }

// MulInt returns a * b as int32.
func (k *Kernel) MulInt(a, b Vec) Vec { return k.binaryInt("VPMULLD", 0x4ea09c00, "mul", "4s", a, b) }

// MinUnsigned returns the smaller of a and b as uint32.
func (k *Kernel) MinUnsigned(a, b Vec) Vec {
	return k.binaryInt("VPMINUD", 0x6ea06c00, "umin", "4s", a, b)
}

// MaxUnsigned returns the larger of a and b as uint32.
func (k *Kernel) MaxUnsigned(a, b Vec) Vec {
	return k.binaryInt("VPMAXUD", 0x6ea06400, "umax", "4s", a, b)
}

// ShiftLeft shifts each 32-bit lane left by n bits.
func (k *Kernel) ShiftLeft(a Vec, n int) Vec { return k.shift("VPSLLD", 0x4f005400, 32+n, "shl", a, n) }

// ShiftRight shifts each 32-bit lane right by n bits, bringing in zeros.
func (k *Kernel) ShiftRight(a Vec, n int) Vec {
	return k.shift("VPSRLD", 0x6f000400, 64-n, "ushr", a, n)
}

// ShiftRightSigned shifts each 32-bit lane right by n bits, bringing in its sign.
func (k *Kernel) ShiftRightSigned(a Vec, n int) Vec {
	return k.shift("VPSRAD", 0x4f000400, 64-n, "sshr", a, n)
}

func (k *Kernel) shift(x86 string, encoding uint32, field int, neon string, a Vec, n int) Vec {
	if k.IsNEON() {
		return k.NEON(encoding|uint32(field)<<16, fmt.Sprintf("%s %%v.4s, %%v.4s, #%d", neon, n), a)
	}
	return k.X86(x86, n, a)
}
