package gemm

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/backend/cpu/internal/simd"
)

// model interprets a function of the generated x86 assembly, by the pseudocode in Intel's manual.
// It reads an encoded instruction from its GNU spelling, which the generator's tests hold to its bytes.
type model struct {
	code    [][]string // a mnemonic and its operands, with the result last
	labels  map[string]int
	symbols map[string]int // offsets of fields, and addresses of constants
	data    map[string][]byte

	general  map[string]int
	vectors  [32]vector
	tiles    [8][16]vector
	hasTiles bool
	compared int // less than, equal to or greater than 0
}

type vector [16]uint32

var (
	dataLine = regexp.MustCompile(`DATA (\w+<>)\+\d+\(SB\)/8, \$(\w+)`)
	goMemory = regexp.MustCompile(`^([\w<>]+\+)?(-?\d+)\((\w+)\)(?:\((\w+)\*(\d)\))?$`)
)

// modelOf returns a kernel of a generated file as a function that runs in the model.
func modelOf[Args any](t *testing.T, file, name string) func(Args) {
	text, err := os.ReadFile("../simd/" + file + "_gen_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	m := &model{labels: map[string]int{}, symbols: map[string]int{}, data: map[string][]byte{}}
	for _, line := range dataLine.FindAllStringSubmatch(string(text), -1) {
		word, _ := strconv.ParseUint(line[2], 0, 64)
		m.data[line[1]] = binary.LittleEndian.AppendUint64(m.data[line[1]], word)
		m.symbols[line[1]] = int(uintptr(unsafe.Pointer(&m.data[line[1]][0])))
	}
	for _, record := range []reflect.Type{reflect.TypeFor[Args](), reflect.TypeFor[simd.Term]()} {
		for field := range record.Fields() {
			m.symbols[record.Name()+"_"+field.Name] = int(field.Offset)
		}
	}
	_, body, found := strings.Cut(string(text), "TEXT ·run"+name+"(")
	if !found {
		t.Fatalf("%s has no %s", file, name)
	}
	body, _, _ = strings.Cut(body, "\n\n")
	for _, line := range strings.Split(body, "\n")[1:] {
		m.parse(line)
	}
	// These lie in the heap, where their addresses stay.
	state := &struct {
		args    Args
		pointer *Args
		stack   [64]int
	}{}
	state.pointer = &state.args
	return func(args Args) {
		state.args = args
		m.general = map[string]int{"FP": int(uintptr(unsafe.Pointer(&state.pointer))), "SP": int(uintptr(unsafe.Pointer(&state.stack)))}
		m.run()
	}
}

func (m *model) parse(line string) {
	if label, ok := strings.CutSuffix(line, ":"); ok {
		m.labels[label] = len(m.code)
		return
	}
	_, gnu, isEncoded := strings.Cut(line, " // ")
	if !isEncoded {
		m.code = append(m.code, strings.Fields(strings.ReplaceAll(line, ",", "")))
		return
	}
	words := strings.Fields(strings.NewReplacer(",", "", "{VEX}", "", "[", "0(", "+", ")(", "]", ")", "MM", "").Replace(strings.ToUpper(gnu)))
	in := words[:1:1]
	for i := len(words) - 1; i > 0; i-- {
		in = append(in, regexp.MustCompile(`\(R([A-Z]{2})`).ReplaceAllString(words[i], "($1"))
	}
	m.code = append(m.code, in)
}

// memory returns the address of an operand without its index, and the scaled index.
func (m *model) memory(operand string) (address, index int) {
	parts := goMemory.FindStringSubmatch(operand)
	offset, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[5])
	return m.symbols[strings.TrimSuffix(parts[1], "+")] + offset + m.general[parts[3]], m.general[parts[4]] * scale
}

func at[T any](address int) *T { return (*T)(unsafe.Add(nil, address)) }

func (m *model) address(operand string) int {
	address, index := m.memory(operand)
	return address + index
}

func inMemory(operand string) bool { return strings.HasSuffix(operand, ")") }

func number(operand string) int {
	n, _ := strconv.Atoi(operand[1:])
	return n
}

func (m *model) integer(operand string) int {
	switch {
	case operand[0] == '$':
		return number(operand)
	case inMemory(operand):
		return *at[int](m.address(operand))
	}
	return m.general[operand]
}

func (m *model) run() {
	for next := 0; ; next++ {
		op, operands := m.code[next][0], m.code[next][1:]
		switch {
		case op == "RET" && m.hasTiles:
			panic("the tiles are not released")
		case op == "RET":
			return
		case op == "VZEROUPPER", strings.HasPrefix(op, "PREFETCH"):
		case op[0] == 'J':
			c := m.compared
			taken, known := map[string]bool{"JMP": true, "JNE": c != 0, "JLT": c < 0, "JLE": c <= 0, "JGE": c >= 0}[op]
			if !known {
				panic("the model lacks " + op)
			}
			if taken {
				next = m.labels[operands[0]] - 1
			}
		case op[0] == 'V':
			m.vectorStep(op, operands)
		case op[0] == 'T', op == "LDTILECFG":
			m.tileStep(op, operands)
		default:
			m.scalarStep(op, operands[0], operands[len(operands)-1])
		}
	}
}

func (m *model) scalarStep(op, from, to string) {
	switch op {
	case "MOVQ":
		if inMemory(to) {
			*at[int](m.address(to)) = m.integer(from)
		} else {
			m.general[to] = m.integer(from)
		}
	case "LEAQ":
		m.general[to] = m.address(from)
	case "ADDQ":
		m.general[to] += m.integer(from)
	case "IMULQ":
		m.general[to] *= m.integer(from)
	case "SHLQ":
		m.general[to] <<= m.integer(from)
	case "SARQ":
		m.general[to] >>= m.integer(from)
	case "DECQ":
		m.general[to]--
		m.compared = m.general[to]
	case "CMPQ":
		m.compared = m.integer(from) - m.integer(to)
	default:
		panic("the model lacks " + op)
	}
}

func (m *model) vectorStep(op string, operands []string) {
	last := operands[len(operands)-1]
	if inMemory(last) {
		lanes := map[byte]int{'Y': 8, 'Z': 16}[operands[0][0]]
		copy(unsafe.Slice(at[uint32](m.address(last)), lanes), m.vectors[number(operands[0])][:])
		return
	}
	var sources [2]vector
	for i, operand := range operands[:len(operands)-1] {
		for lane := range map[byte]int{'Y': 8, 'Z': 16}[last[0]] {
			sources[i][lane] = m.lane(op, operand, lane)
		}
	}
	result := &m.vectors[number(last)]
	for lane, old := range result {
		result[lane] = laneResult(op, old, sources[1][lane], sources[0][lane])
	}
}

func (m *model) lane(op, operand string, lane int) uint32 {
	switch {
	case operand[0] == '$':
		return uint32(number(operand))
	case !inMemory(operand):
		return m.vectors[number(operand)][lane]
	case op == "VBROADCASTSS":
		return *at[uint32](m.address(operand))
	case op == "VPMOVZXBD":
		return uint32(*at[uint8](m.address(operand) + lane))
	}
	return *at[uint32](m.address(operand) + 4*lane)
}

// laneResult takes the sources in Intel's order. An instruction with only one has it in b.
func laneResult(op string, old, a, b uint32) uint32 {
	float := func(bits uint32) float64 { return float64(math.Float32frombits(bits)) }
	switch op {
	case "VMOVUPS", "VBROADCASTSS", "VPMOVZXBD":
		return b
	case "VANDPS":
		return a & b
	case "VXORPS":
		return a ^ b
	case "VPSRLD":
		return a >> b
	case "VCVTDQ2PS":
		return math.Float32bits(float32(int32(b)))
	case "VMULPS":
		return math.Float32bits(float32(float(a) * float(b)))
	case "VFMADD231PS":
		return math.Float32bits(float32(float(old) + float(a)*float(b)))
	case "VFNMADD231PS":
		return math.Float32bits(float32(float(old) - float(a)*float(b)))
	case "VPDPBUSD":
		return dotBytes(old, a, b)
	}
	panic("the model lacks " + op)
}

func dotBytes(sum, unsigned, signed uint32) uint32 {
	for shift := 0; shift < 32; shift += 8 {
		sum += uint32(int32(uint8(unsigned>>shift)) * int32(int8(signed>>shift)))
	}
	return sum
}

// flush returns the number with the given bits, or 0 if it is subnormal.
func flush(bits uint32) float32 {
	if bits&0x7f800000 == 0 {
		return 0
	}
	return math.Float32frombits(bits)
}

// addBFloat16 adds the product of the low halves of a and b.
func addBFloat16(sum, a, b uint32) uint32 {
	exact := float64(flush(sum)) + float64(flush(a<<16))*float64(flush(b<<16))
	return math.Float32bits(flush(math.Float32bits(float32(exact))))
}

func (m *model) tileStep(op string, operands []string) {
	if !m.hasTiles && op != "LDTILECFG" {
		panic(op + " before the tiles are configured")
	}
	switch op {
	case "LDTILECFG":
		want := [64]byte{0: 1} // palette 1, and eight tiles of 16 rows of 64 bytes
		for tile := range m.tiles {
			want[16+2*tile], want[48+tile] = 64, 16
		}
		if got := *at[[64]byte](m.address(operands[0])); got != want {
			panic(fmt.Sprint("the model lacks the configuration ", got))
		}
		m.hasTiles, m.tiles = true, [8][16]vector{}
	case "TILERELEASE":
		m.hasTiles = false
	case "TILELOADD", "TILELOADDT1":
		start, stride := m.memory(operands[0])
		for row := range 16 {
			m.tiles[number(operands[1])][row] = *at[vector](start + row*stride)
		}
	case "TILESTORED":
		start, stride := m.memory(operands[1])
		for row, words := range m.tiles[number(operands[0])] {
			*at[vector](start + row*stride) = words
		}
	default:
		multiplyTiles(op, &m.tiles[number(operands[2])], &m.tiles[number(operands[1])], &m.tiles[number(operands[0])])
	}
}

func multiplyTiles(op string, sums, a, b *[16]vector) {
	if sums == a || sums == b || a == b {
		panic(op + " names a tile twice")
	}
	for row := range sums {
		for col, sum := range sums[row] {
			var low, high uint32
			for k, word := range a[row] {
				switch op {
				case "TDPBUSD":
					sum = dotBytes(sum, word, b[k][col])
				case "TDPBF16PS":
					low, high = addBFloat16(low, word, b[k][col]), addBFloat16(high, word>>16, b[k][col]>>16)
				default:
					panic("the model lacks " + op)
				}
			}
			if op == "TDPBF16PS" {
				both := flush(math.Float32bits(flush(low) + flush(high)))
				sum = math.Float32bits(flush(math.Float32bits(flush(sum) + both)))
			}
			sums[row][col] = sum
		}
	}
}
