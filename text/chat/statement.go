package chat

import (
	"fmt"
	"strings"
)

// maxNames bounds the parameters of a macro, each of which every call sets.
const maxNames = 64

// writer writes a template's tags again, metered. The engine sees nothing of the source but names, numbers and strings.
type writer struct {
	strings.Builder
	closings []func() // of the open blocks; each follows the tag that ends its block, and may be nil
}

// statement ends with a line, which the engine strips. Without text between tags, it searches the whole template from each.
func (w *writer) statement(format string, args ...any) {
	fmt.Fprintf(w, "{%% "+format+" %%}\n", args...)
}

func (w *writer) output(expression string) { fmt.Fprintf(w, "{{ __write(%s) }}", expression) }

func (w *writer) tag(t tag) {
	if t.kind == "#" {
		return
	}
	p := &parser{source: t.body, tokens: tokenPattern.FindAllString(t.body, -1)}
	if t.kind == "{" {
		w.output(p.printed(p.expression()).text)
	} else {
		w.block(p)
	}
	if p.peek() != "" {
		p.fail("its end")
	}
}

func (w *writer) block(p *parser) {
	var closing func()
	switch keyword := p.name(); keyword {
	case "raw", "endraw":
		return
	case "else", "break", "continue":
		w.statement("%s", keyword)
		return
	case "elif":
		w.statement("elif %s", p.expression().text)
		return
	case "endif", "endfor", "endset", "endmacro", "endcall", "endfilter", "endgeneration":
		w.end(p, keyword)
		return
	case "set":
		closing = w.set(p)
		if closing == nil {
			return
		}
	case "generation":
		w.statement("generation")
	case "if":
		w.statement("if %s", p.expression().text)
	case "for":
		w.loop(p)
	case "macro":
		w.macro(p)
	case "call":
		closing = w.call(p)
	case "filter":
		filtered := p.printed(p.filters(p.filter(w.capture())))
		closing = func() { w.output(filtered.text) }
	default:
		panic(fmt.Sprintf("the statement %q is not supported", keyword))
	}
	w.closings = append(w.closings, closing)
	if len(w.closings) > maxDepth {
		panic(fmt.Sprintf("its blocks nest more than %d deep", maxDepth))
	}
}

func (w *writer) end(p *parser, keyword string) {
	last := len(w.closings) - 1
	if last < 0 {
		p.fail("a block for it to end")
	}
	w.statement("%s", strings.Replace(keyword, "endfilter", "endset", 1))
	if closing := w.closings[last]; closing != nil {
		closing()
	}
	w.closings = w.closings[:last]
}

// capture starts a block whose text becomes a value.
func (w *writer) capture() expression {
	w.statement("set __")
	return expression{text: "__"}
}

func names(p *parser) []string {
	bracketed := p.accept("(")
	var list []string
	for list == nil || p.accept(",") {
		list = append(list, p.name())
	}
	if len(list) > maxNames {
		p.fail(fmt.Sprintf("at most %d names before it", maxNames))
	}
	if bracketed {
		p.expect(")")
	}
	return list
}

// set returns nil unless it starts a block.
func (w *writer) set(p *parser) (closing func()) {
	targets := names(p)
	if p.accept(".") {
		targets[len(targets)-1] += "." + p.name()
	}
	assign := func(value expression) {
		if len(targets) == 1 {
			w.statement("set %s = __tick(%s)", targets[0], value.text)
			return
		}
		w.statement("set __ = %s", value.text)
		for i, target := range targets {
			w.statement("set %s = __tick(__[%d])", target, i)
		}
	}
	if p.accept("=") {
		assign(p.expression())
		return nil
	}
	value := p.filters(w.capture())
	return func() { assign(value) }
}

func (w *writer) loop(p *parser) {
	targets := strings.Join(names(p), ", ")
	p.expect("in")
	items, condition := p.metered("for", "", p.or(), arguments{}), ""
	if p.accept("if") {
		condition = " if __tick(" + p.expression().text + ")"
	}
	w.statement("for %s in %s%s", targets, items.text, condition)
	w.statement("set __ = __tick(0)")
}

// macro sets the defaults in its body, since the engine takes no comma in one.
func (w *writer) macro(p *parser) {
	name := p.name()
	var parameters, defaults []string
	p.expect("(")
	p.list(")", func() {
		parameter := p.name()
		parameters = append(parameters, parameter)
		if len(parameters) > maxNames {
			p.fail(fmt.Sprintf("at most %d parameters", maxNames))
		}
		if p.accept("=") {
			defaults = append(defaults, fmt.Sprintf("%s = %s if %[1]s is undefined else %[1]s", parameter, p.expression().text))
		}
	})
	w.statement("macro %s(%s)", name, strings.Join(parameters, ", "))
	for _, assignment := range defaults {
		w.statement("set %s", assignment)
	}
}

func (w *writer) call(p *parser) (closing func()) {
	parameters := ""
	if p.peek() == "(" {
		parameters = "(" + strings.Join(names(p), ", ") + ")"
	}
	macro, args := p.begin("()", expression{text: p.name()}, p.arguments())
	w.capture()
	w.statement("call%s %s(%s)", parameters, macro.text, strings.Join(args, ", "))
	return func() {
		w.statement("endset")
		w.output("__end(__)")
	}
}
