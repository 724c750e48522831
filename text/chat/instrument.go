package chat

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

var (
	// tagPattern matches a comment, an expression or a statement.
	tagPattern = regexp.MustCompile(`(?s)\{#.*?#\}|\{\{(?:` + quoted + `|[^"'])*?\}\}|\{%(?:` + quoted + `|[^"'])*?%\}`)
	tagParts   = regexp.MustCompile(`(?s)^\{(.)([-+]?)\s*(.*?)\s*([-+]?).\}$`)
	endOfRaw   = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
	escaper    = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// tag is a comment, an expression or a statement. The zero value stands for either end of the template.
type tag struct {
	kind        string // "#", "{" or "%"
	left, right string // "-" strips the white space on that side, and "+" keeps it
	body        string
}

// instrument rewrites a template so that it calls a meter, since the engine has no limits of its own.
//
// Plain text becomes expressions. That meters it, and keeps it from the engine's own stripping of white space,
// which reaches past a neighbouring tag.
func instrument(source string) (string, error) {
	var out writer
	var last tag
	for {
		pattern := tagPattern
		if last.is("raw") {
			pattern = endOfRaw
		}
		text := source
		var next tag
		if span := pattern.FindStringIndex(source); span != nil {
			parts := tagParts.FindStringSubmatch(source[span[0]:span[1]])
			next = tag{kind: parts[1], left: parts[2], body: parts[3], right: parts[4]}
			text, source = source[:span[0]], source[span[1]:]
		}
		if !last.is("raw") && (strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")) {
			return "", fmt.Errorf("a tag in %.60q does not end", text)
		}
		if text := strip(last, text, next); text != "" {
			out.output(`"` + escaper.Replace(text) + `"`)
		}
		if next.kind == "" {
			return out.String(), nil
		}
		out.tag(next)
		last = next
	}
}

func (t tag) is(statement string) bool { return t.kind == "%" && t.body == statement }

func (t tag) isBlock() bool { return t.kind == "%" || t.kind == "#" }

// strip drops white space between two tags as Jinja does under trim_blocks and lstrip_blocks, which transformers sets.
func strip(before tag, text string, after tag) string {
	switch unindented := strings.TrimRight(text, " \t"); {
	case after.left == "-":
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	case after.left == "" && after.isBlock() && (strings.HasSuffix(unindented, "\n") || unindented == "" && before.kind == ""):
		text = unindented
	}
	switch {
	case before.right == "-":
		return strings.TrimLeftFunc(text, unicode.IsSpace)
	case before.right == "" && before.isBlock() && !before.is("raw"):
		return strings.TrimPrefix(text, "\n")
	}
	return text
}
