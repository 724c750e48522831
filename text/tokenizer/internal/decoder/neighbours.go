package decoder

import "strings"

// endOfWord turns BPE's suffix into a space, except in the last token. It holds one token to know which that is.
type endOfWord struct {
	suffix, held string
	started      bool
}

func (d *endOfWord) push(out []string, token string) []string {
	if d.started {
		out = append(out, strings.ReplaceAll(d.held, d.suffix, " "))
	}
	d.held = token
	d.started = true
	return out
}

func (d *endOfWord) flush(out []string) []string {
	if d.started {
		out = append(out, strings.ReplaceAll(d.held, d.suffix, ""))
	}
	return out
}

// ctc drops repeats and padding from a speech model's frames.
type ctc struct {
	pad, delimiter string
	clean          bool
	previous       string
}

func (d *ctc) push(out []string, token string) []string {
	if token == d.previous {
		return out
	}
	d.previous = token
	token = strings.ReplaceAll(token, d.pad, "")
	if d.clean {
		token = strings.ReplaceAll(cleanUp(token), d.delimiter, " ")
	}
	if token == "" {
		return out
	}
	return append(out, token)
}

func (*ctc) flush(out []string) []string { return out }
