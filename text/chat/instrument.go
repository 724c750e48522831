package chat

import (
	"fmt"
	"regexp"
	"strings"
)

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	// tagPattern matches a raw block, a comment, an expression or a statement.
	tagPattern = regexp.MustCompile(`(?s)\{%[-+]?\s*raw\s*-?%\}.*?\{%[-+]?\s*endraw\s*-?%\}|\{#.*?#\}` +
		`|\{\{(?:` + quoted + `|[^"'])*?\}\}|\{%(?:` + quoted + `|[^"'])*?%\}`)
	tagParts   = regexp.MustCompile(`(?s)^(\{[{%][-+]?)\s*(.*?)\s*(-?[}%]\})$`)
	keyword    = regexp.MustCompile(`^\w*`)
	assignment = regexp.MustCompile(`(?s)^(set\s[^=|]*=)(.*)$`)
)

// block is a loop or a macro that has begun, whose body may run any number of times.
type block struct {
	piece   int    // the index of its opening tag
	closer  string // of that tag, which says what becomes of the white space after it
	literal int    // the bytes of plain text in its body
}

// instrument adds calls of a meter to a template, since the engine has no limits of its own. What the template
// renders stays the same. What is malformed is passed on, for the engine to report.
func instrument(source string) string {
	var pieces []string
	open := []block{{}}
	done := 0
	for _, span := range tagPattern.FindAllStringIndex(source, -1) {
		pieces = append(pieces, source[done:span[0]])
		inner := &open[len(open)-1]
		inner.literal += span[0] - done
		done = span[1]
		tag := source[span[0]:span[1]]
		parts := tagParts.FindStringSubmatch(tag)
		if parts == nil {
			pieces = append(pieces, tag)
			continue
		}
		opener, body, closer := parts[1], parts[2], parts[3]
		switch word := keyword.FindString(body); {
		case strings.HasPrefix(opener, "{{"):
			tag = fmt.Sprintf("%s __write(%s) %s", opener, body, closer)
		case word == "raw":
			inner.literal += len(tag)
		case word == "set":
			tag = opener + " " + assignment.ReplaceAllString(body, "$1 __keep(($2))") + " " + closer
		case word == "for" || word == "macro" || word == "call":
			open = append(open, block{piece: len(pieces), closer: closer})
			tag = fmt.Sprintf("%s %s %%}", opener, body)
			if word != "for" {
				tag += "{% set __ = __nest(1) %}"
			}
		case len(open) > 1 && (word == "endfor" || word == "endmacro" || word == "endcall"):
			pieces[inner.piece] += fmt.Sprintf("{%% set __ = __step(%d) %s", inner.literal, inner.closer)
			open = open[:len(open)-1]
			if word != "endfor" {
				tag = fmt.Sprintf("%s set __ = __nest(-1) %%}{%% %s %s", opener, body, closer)
			}
		}
		pieces = append(pieces, tag)
	}
	return strings.Join(pieces, "") + source[done:]
}
