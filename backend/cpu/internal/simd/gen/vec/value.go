package vec

import "fmt"

// Int is a 64-bit integer or an address.
type Int struct{ *register }

// Vec is a vector of floats, integers or plain bits.
type Vec struct {
	*register
	prefix   string
	constant *Mem // where a constant lies that has no register
	isFactor bool // only lane 0 is set
}

// Mask says yes or no for each lane. It is a mask register on AVX-512, and
// elsewhere a vector whose lanes are all ones or all zeros.
type Mask struct{ Vec }

// Mem is a place in memory.
type Mem struct {
	base, index    *register
	scale, offset  int
	symbol, pseudo string
}

// NewInt returns an integer for a raw instruction to write.
func (k *Kernel) NewInt() Int { return Int{&register{class: general}} }

// NewVec returns a vector for a raw instruction to write.
func (k *Kernel) NewVec() Vec {
	return Vec{register: &register{class: vector}, prefix: pick(k, "V", "Y", "Z")}
}

// NewMask returns a mask for a raw instruction to write.
func (k *Kernel) NewMask() Mask {
	if k.IsAVX512() {
		return Mask{Vec{register: &register{class: predicate}, prefix: "K"}}
	}
	return Mask{k.NewVec()}
}

// String returns the register's name.
func (i Int) String() string { return i.name }

// String returns the register's name.
func (v Vec) String() string { return fmt.Sprint(v.prefix, v.number) }

// As returns the same register under another letter, for raw instructions: "X",
// "Y" or "Z" on x86, and "F" or "V" on arm64.
func (v Vec) As(letter string) Vec {
	v.prefix = letter
	return v
}

// At returns the memory offset bytes after the address p.
func (i Int) At(offset int) Mem { return Mem{base: i.register, offset: offset} }

// Field returns a field of the struct at this address. It is named as in
// go_asm.h: "GemmArgs_Rows" is the field Rows of simd.GemmArgs.
func (i Int) Field(name string) Mem { return Mem{base: i.register, symbol: name} }

// Plus returns the memory offset bytes further on.
func (m Mem) Plus(offset int) Mem {
	m.offset += offset
	return m
}

// Indexed returns the memory index*scale bytes further on; scale is 1, 2, 4 or 8.
// It costs NEON an addition for each access.
func (m Mem) Indexed(index Int, scale int) Mem {
	m.index, m.scale = index.register, scale
	return m
}

// String returns the operand as the assembler spells it.
func (m Mem) String() string {
	text := fmt.Sprint(m.offset)
	if m.symbol != "" {
		text = fmt.Sprintf("%s%+d", m.symbol, m.offset)
	}
	if m.base != nil {
		text += "(" + m.base.name + ")"
	} else {
		text += "(" + m.pseudo + ")"
	}
	if m.index != nil {
		text += fmt.Sprintf("(%s*%d)", m.index.name, m.scale)
	}
	return text
}

// Reachable returns m in a form that the target's loads and stores take.
func (k *Kernel) Reachable(m Mem) Mem {
	indexed := m.index != nil
	if m.pseudo == "SB" && (indexed || k.IsNEON()) || m.pseudo == "RSP" && indexed {
		base := k.address(Mem{symbol: m.symbol, pseudo: m.pseudo})
		m.base, m.symbol, m.pseudo = base.register, "", ""
	}
	if indexed && k.IsNEON() {
		sum := k.NewInt()
		k.emit("ADD %v<<%d, %v, %v", Int{m.index}, log2(m.scale), Int{m.base}, sum)
		m.base, m.index = sum.register, nil
	}
	return m
}

// Address returns the address of m.
func (k *Kernel) Address(m Mem) Int { return k.address(k.Reachable(m)) }

func (k *Kernel) address(m Mem) Int {
	address := k.NewInt()
	k.emit(byArch(k, "MOVD $%v, %v", "LEAQ %v, %v"), m, address)
	return address
}
