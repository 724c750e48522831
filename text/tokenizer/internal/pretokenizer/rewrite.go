package pretokenizer

import (
	"bytes"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/config"
	"github.com/tenon/tenon/text/tokenizer/internal/pattern"
)

// rewrite makes a step of a function that appends what one word becomes.
func rewrite(appendWord func(dst *aligned.Text, word aligned.Text)) step {
	return func(w *Words) {
		w.rewrites++
		dst := &w.buffers[w.rewrites%2]
		dst.Reset()
		for _, word := range w.take() {
			start := dst.Len()
			appendWord(dst, w.Text.Slice(word.Start, word.End))
			w.add(start, dst.Len())
		}
		w.Text = *dst
	}
}

func byteLevel(p *config.Part) (steps []step) {
	useRegex := true
	p.Optional("use_regex", &useRegex)
	if p.Bool("add_prefix_space") {
		steps = append(steps, rewrite(addPrefixSpace))
	}
	if useRegex {
		words, err := pattern.Compile(pattern.GPT2)
		p.Fail(err)
		steps = append(steps, split(words, isolated))
	}
	return append(steps, rewrite((*aligned.Text).AppendSpelled))
}

func addPrefixSpace(dst *aligned.Text, word aligned.Text) {
	if word.Bytes[0] != ' ' {
		dst.AppendRune(' ', word.Spans[0])
	}
	dst.Append(word)
}

func metaspace(p *config.Part) []step {
	replacement, scheme := p.Char("replacement"), p.PrependScheme()
	steps := []step{rewrite(func(dst *aligned.Text, word aligned.Text) {
		wanted := scheme == config.Always || scheme == config.First && word.Spans[0].Start == 0
		if wanted && word.Bytes[0] != ' ' && !bytes.HasPrefix(word.Bytes, []byte(replacement)) {
			dst.AppendString(replacement, word.Spans[0])
		}
		for space := bytes.IndexByte(word.Bytes, ' '); space >= 0; space = bytes.IndexByte(word.Bytes, ' ') {
			dst.Append(word.Slice(0, space))
			dst.AppendString(replacement, word.Spans[space])
			word = word.Slice(space+1, word.Len())
		}
		dst.Append(word)
	})}
	splits := true
	p.Optional("split", &splits)
	if splits {
		steps = append(steps, split(pattern.Literal(replacement), mergedWithNext))
	}
	return steps
}
