package simulator

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/lists"
)

// kernel is an entry, with the functions that it may call. None recurses, so all share one file of registers.
type kernel struct {
	name      string
	code      []instruction
	registers []uint64 // their first values; a constant is a register too
	variables []variable
	entry     *function
	maxGroup  int

	threads []thread
	regions []region
	epoch   int // counts barriers
}

type function struct {
	start      int
	parameters []int // among the variables; a result comes first
}

type instruction struct {
	text   string
	guard  int // a register
	unless bool
	run    func(*thread) // nil if a whole warp does it together
	warp   func([]thread)
}

// The registers that every kernel starts with.
const (
	always = iota
	threadID
	groupID
	groupSize
)

// parser has the names of the function at hand.
type parser struct {
	*kernel
	functions map[string]*function
	globals   map[string]int
	symbols   map[string]int // variables
	names     map[string]int // registers
	labels    map[string]*int
}

var (
	comment     = regexp.MustCompile(`//.*`)
	heading     = regexp.MustCompile(`(?m)^(?:\.visible )?\.(entry|func)\s+(\([^)]*\))?\s*(\w+)\s*\(([^)]*)\)\s*(?:\.maxntid (\d+))?[^{;]*\{`)
	declaration = regexp.MustCompile(`\.(global|shared|local|param)\s+(?:\.align \d+\s+)?\.[bsuf](\d+)\s+([\w$]+)(?:\[(\d+)\])?(?: = \{?([^};]*))?`)
	outside     = regexp.MustCompile(`(?m)^\.(global|shared) .*`)
	statement   = regexp.MustCompile(`([\w$]+):\s|[^\s{};][^;]*;`)
	operand     = regexp.MustCompile(`\{[^}]*\}|[^\s,()]+`)
)

func parse(name, text, entry string) (k *kernel, err error) {
	defer catch(&err, func() string { return name })
	p := parser{kernel: &kernel{name: name, registers: []uint64{1, 0, 0, 0}}, functions: map[string]*function{}, symbols: map[string]int{}}
	text = comment.ReplaceAllString(text, "")
	p.declare(strings.Join(outside.FindAllString(text, -1), ";"))
	p.globals = p.symbols
	for _, at := range heading.FindAllStringIndex(text, -1) {
		head := heading.FindStringSubmatch(text[at[0]:at[1]])
		if head[1] == "entry" && head[3] != entry {
			continue
		}
		p.symbols, p.labels = map[string]int{}, map[string]*int{}
		p.names = map[string]int{"%tid.x": threadID, "%ctaid.x": groupID, "%ntid.x": groupSize}
		f := p.function(head[3])
		f.start, f.parameters = len(p.code), p.declare(head[2]+head[4])
		if head[1] == "entry" {
			p.entry, p.maxGroup = f, int(number(cmp.Or(head[5], "1024")))
		}
		body, _, _ := strings.Cut(text[at[1]:], "\n}")
		for _, s := range statement.FindAllStringSubmatch(body, -1) {
			switch {
			case s[1] != "":
				*p.label(s[1]) = len(p.code)
			case s[0][0] == '.':
				p.declare(s[0])
			default:
				p.code = append(p.code, p.instruction(strings.Join(strings.Fields(strings.TrimSuffix(s[0], ";")), " ")))
			}
		}
	}
	if p.entry == nil {
		fail("there is no such entry")
	}
	return p.kernel, nil
}

func (p *parser) declare(text string) (indices []int) {
	for _, d := range declaration.FindAllStringSubmatch(text, -1) {
		width := int(number(d[2])) / 8
		v := variable{name: d[3], space: d[1], data: make([]byte, width*int(number(cmp.Or(d[4], "1"))))}
		for i, item := range operand.FindAllString(d[5], -1) {
			put(v.data[i*width:][:width], number(item))
		}
		p.symbols[v.name], indices = len(p.variables), append(indices, len(p.variables))
		p.variables = append(p.variables, v)
		delete(p.names, v.name) // each call declares its arguments anew
	}
	return indices
}

func (p *parser) function(name string) *function {
	p.functions[name] = cmp.Or(p.functions[name], new(function))
	return p.functions[name]
}

func (p *parser) label(name string) *int {
	p.labels[name] = cmp.Or(p.labels[name], new(int))
	return p.labels[name]
}

func number(text string) uint64 {
	if strings.HasPrefix(text, "0f") || strings.HasPrefix(text, "0d") {
		text = "0x" + text[2:] // the bits of a float
	}
	digits, negative := strings.CutPrefix(strings.TrimSuffix(text, "U"), "-")
	n, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		fail("%q is not a register, a variable or a number", text)
	}
	if negative {
		return -n
	}
	return n
}

// register returns where an operand is. A variable stands for its address.
func (p *parser) register(name string) int {
	var value uint64
	if index, ok := p.names[name]; ok {
		return index
	}
	if index, ok := p.symbols[name]; ok {
		value = addressOf(index)
	} else if index, ok := p.globals[name]; ok {
		value = addressOf(index)
	} else if name[0] != '%' || strings.Contains(name, ".") {
		value = number(name)
	}
	p.names[name], p.registers = len(p.registers), append(p.registers, value)
	return p.names[name]
}

// list returns the registers of an operand that may be a vector.
func (p *parser) list(text string) (registers []int) {
	for _, name := range operand.FindAllString(strings.Trim(text, "{}"), -1) {
		registers = append(registers, p.register(name))
	}
	return registers
}

func (p *parser) place(text string) (base int, offset uint64) {
	name, digits, _ := strings.Cut(strings.Trim(text, "[]"), "+")
	return p.register(name), number(cmp.Or(digits, "0"))
}

func (p *parser) instruction(text string) instruction {
	in := instruction{text: text, guard: always}
	if guard, rest, _ := strings.Cut(text, " "); guard[0] == '@' {
		in.guard, in.unless, text = p.register(strings.TrimLeft(guard, "@!")), guard[1] == '!', rest
	}
	name, rest, _ := strings.Cut(text, " ")
	op, operands := opcode(strings.Split(name, ".")), operand.FindAllString(rest, -1)
	switch op[0] {
	case "bra":
		target := p.label(operands[0])
		in.run = func(t *thread) { t.next = *target }
	case "bar":
		if text != "bar.sync 0" {
			fail("%s is not known", text)
		}
		in.run = func(t *thread) { t.state = atBarrier }
	case "call":
		in.run = p.call(operands)
	case "ret":
		in.run = (*thread).leave
	case "ld", "st", "atom":
		in.run = p.access(op, operands)
	case "ldmatrix":
		in.warp = p.loadMatrices(op, operands)
	case "mma":
		in.warp = p.multiplyMatrices(name, operands)
	default:
		in.run = p.arithmetic(op, operands)
	}
	return in
}

// call takes a result, a function and its arguments.
func (p *parser) call(operands []string) func(*thread) {
	result, callee := p.symbols[operands[0]], p.function(operands[1])
	arguments := lists.Map(operands[2:], func(name string) int { return p.symbols[name] })
	return func(t *thread) {
		t.memory[callee.parameters[0]] = t.memory[result]
		for i, argument := range arguments {
			t.memory[callee.parameters[1+i]] = t.memory[argument]
		}
		t.callers, t.next = append(t.callers, t.next), callee.start
	}
}
