package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxNesting bounds the depth of an expression, by which both the engine and the parser here use the stack.
const maxNesting = 200

var (
	tokenPattern = regexp.MustCompile(`(?s)` + quoted + `|\d+(?:\.\d+(?:[eE][-+]?\d+)?)?|\w+|\*\*|//|[=!<>]=|\S`)
	namePattern  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// binaryOperators are by precedence, the lowest first. Only and and or have a lower one.
	binaryOperators = [][]string{{"==", "!=", "<", ">", "<=", ">=", "in", "not"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}
	// afterTest are the words that are no argument of a test before them.
	afterTest = strings.Fields("and or if else in not is recursive")
)

// parser reads the tokens of a tag by Jinja's grammar, and writes its expressions again so that each operation is metered.
// It panics on a fault, which [catch] reports.
type parser struct {
	source string
	tokens []string
	depth  int
}

// expression is one for the engine, which can stand anywhere without brackets.
type expression struct {
	text  string
	depth int
}

// arguments are those of a call, a filter or a test.
type arguments struct {
	values []expression
	names  []string // "" for one that is given by position
}

func (p *parser) fail(want string) {
	panic(fmt.Sprintf("the tag %.60q has %.20q, want %s", p.source, p.peek(), want))
}

// peek returns "" at the end.
func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) take() string {
	token := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *parser) accept(token string) bool {
	found := p.peek() == token
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *parser) name() string {
	if !namePattern.MatchString(p.peek()) || strings.HasPrefix(p.peek(), "__") { // those are the meter's
		p.fail("a name that does not start with __")
	}
	return p.take()
}

// list reads items that commas part, up to a closing token.
func (p *parser) list(closing string, item func()) {
	for !p.accept(closing) {
		item()
		if p.peek() != closing {
			p.expect(",")
		}
	}
}

// within returns an expression that has the parts.
func (p *parser) within(text string, parts ...expression) expression {
	e := expression{text: text}
	for _, part := range parts {
		e.depth = max(e.depth, part.depth+1)
	}
	p.checkDepth(e.depth)
	return e
}

func (p *parser) checkDepth(depth int) {
	if depth > maxNesting {
		p.fail(fmt.Sprintf("an expression at most %d deep", maxNesting))
	}
}

// descend counts a level of recursion, until the function that it returns is called.
func (p *parser) descend() func() {
	p.depth++
	p.checkDepth(p.depth)
	return func() { p.depth-- }
}

// begin hands an operation's operands to the meter, which returns the first. It gives the others as a list, to stand in the operation.
func (p *parser) begin(operation string, first expression, rest arguments) (start expression, others []string) {
	given := []string{strconv.Quote(operation), first.text}
	for i, v := range rest.values {
		if name := rest.names[i]; name != "" {
			given, others = append(given, name+"="+v.text), append(others, fmt.Sprintf("%s=__operand(%[1]q)", name))
		} else {
			given, others = append(given, v.text), append(others, fmt.Sprintf("__operand(%d)", i))
		}
	}
	return p.within("__begin("+strings.Join(given, ", ")+")", append(rest.values, first)...), others
}

// metered applies a form, such as "|join(%s)", to the first operand.
func (p *parser) metered(operation, form string, first expression, rest arguments) expression {
	e, others := p.begin(operation, first, rest)
	e.text = "__end(" + e.text + strings.Replace(form, "%s", strings.Join(others, ", "), 1) + ")"
	return e
}

func positional(values ...expression) arguments {
	return arguments{values, make([]string, len(values))}
}

func (p *parser) expression() expression {
	defer p.descend()()
	e := p.or()
	if !p.accept("if") {
		return e
	}
	condition := p.or()
	if !p.accept("else") {
		return p.within("("+e.text+" if "+condition.text+")", e, condition)
	}
	other := p.expression()
	return p.within("("+e.text+" if "+condition.text+" else "+other.text+")", e, condition, other)
}

func (p *parser) or() expression {
	return p.logical("or", func() expression { return p.logical("and", p.not) })
}

func (p *parser) logical(word string, operand func() expression) expression {
	e := operand()
	for p.accept(word) {
		right := operand()
		e = p.within("("+e.text+" "+word+" "+right.text+")", e, right)
	}
	return e
}

func (p *parser) not() expression {
	if !p.accept("not") {
		return p.binary(0)
	}
	defer p.descend()()
	e := p.not()
	return p.within("(not "+e.text+")", e)
}

func (p *parser) binary(level int) expression {
	if level == len(binaryOperators) {
		return p.filters(p.unary())
	}
	e := p.binary(level + 1)
	for slices.Contains(binaryOperators[level], p.peek()) {
		operator := p.take()
		if operator == "not" {
			p.expect("in")
			operator = "not in"
		}
		e = p.metered(operator, " "+operator+" %s", e, positional(p.binary(level+1)))
	}
	return e
}

func (p *parser) unary() expression {
	if p.peek() != "-" && p.peek() != "+" {
		return p.postfix(p.primary())
	}
	defer p.descend()()
	sign, e := p.take(), p.unary()
	return p.within("("+sign+e.text+")", e)
}

func isString(token string) bool { return len(token) > 1 && (token[0] == '"' || token[0] == '\'') }

func isNumber(token string) bool { return token != "" && '0' <= token[0] && token[0] <= '9' }

func (p *parser) primary() expression {
	var items []expression
	var texts []string
	item := func() {
		items = append(items, p.expression())
		texts = append(texts, items[len(items)-1].text)
	}
	switch {
	case isNumber(p.peek()):
		return expression{text: "(" + p.take() + ")"}
	case isString(p.peek()):
		e := expression{text: p.take()}
		for isString(p.peek()) {
			e = p.metered("~", " ~ %s", e, positional(expression{text: p.take()}))
		}
		return e
	case p.accept("("):
		if p.peek() != ")" {
			item()
			if p.accept(")") {
				return items[0]
			}
			p.expect(",")
		}
		p.list(")", item)
	case p.accept("["):
		p.list("]", item)
	case p.accept("{"):
		p.list("}", func() {
			key := p.printed(p.expression())
			p.expect(":")
			item()
			items, texts[len(texts)-1] = append(items, key), key.text+": "+texts[len(texts)-1]
		})
		return p.within("__new({"+strings.Join(texts, ", ")+"})", items...)
	default:
		return expression{text: p.name()}
	}
	return p.within("__new(["+strings.Join(texts, ", ")+"])", items...)
}

func (p *parser) printed(e expression) expression {
	return p.metered("string", "|string", e, arguments{})
}

func (p *parser) postfix(e expression) expression {
	for {
		switch {
		case p.accept("."):
			e = p.attribute(e)
		case p.accept("["):
			e = p.subscript(e)
		case p.peek() == "(":
			e = p.metered("()", "(%s)", e, p.arguments())
		default:
			return e
		}
	}
}

func (p *parser) attribute(e expression) expression {
	if isNumber(p.peek()) {
		return p.metered("[]", "[%s]", e, positional(p.primary()))
	}
	name := p.name()
	if p.peek() != "(" {
		return p.within(fmt.Sprintf("__attribute(%s.%s)", e.text, name), e)
	}
	args := p.arguments()
	if name != "format" {
		return p.metered("."+name, "."+name+"(%s)", e, args)
	}
	for i, v := range args.values {
		args.values[i] = p.printed(v)
	}
	return p.metered(".format", "|__format(%s)", e, args)
}

func (p *parser) subscript(e expression) expression {
	var bounds []expression
	var form strings.Builder
	operation := "[]"
	for colons := 0; !p.accept("]"); colons++ {
		if colons > 0 {
			p.expect(":")
			form.WriteString(":")
			operation = "[:]"
		}
		if p.peek() != ":" && p.peek() != "]" {
			fmt.Fprintf(&form, "__operand(%d)", len(bounds))
			bounds = append(bounds, p.expression())
		}
	}
	return p.metered(operation, "["+form.String()+"]", e, positional(bounds...))
}

// arguments reads them if a bracket follows.
func (p *parser) arguments() (args arguments) {
	if !p.accept("(") {
		return args
	}
	p.list(")", func() {
		name := ""
		if len(p.tokens) > 1 && p.tokens[1] == "=" {
			name = p.name()
			p.take()
		} else if len(args.names) > 0 && args.names[len(args.names)-1] != "" {
			p.fail("a name, as the argument before it has")
		}
		args.values, args.names = append(args.values, p.expression()), append(args.names, name)
	})
	return args
}

func (p *parser) filters(e expression) expression {
	for {
		switch {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is"):
			e = p.test(e)
		default:
			return e
		}
	}
}

func (p *parser) filter(e expression) expression {
	name := p.name()
	return p.postfix(p.metered(name, "|"+name+"(%s)", e, p.arguments()))
}

func (p *parser) test(e expression) expression {
	form := " is "
	if p.accept("not") {
		form = " is not "
	}
	form += p.name() + "(%s)"
	args, next := p.arguments(), p.peek()
	if args.values == nil && (isString(next) || isNumber(next) || next == "[" || namePattern.MatchString(next) && !slices.Contains(afterTest, next)) {
		args = positional(p.postfix(p.primary()))
	}
	if args.values == nil {
		return p.metered("is", form, e, args)
	}
	return p.metered("==", form, e, args)
}
