// Package normalizer rewrites text before it is split: normal forms, case, accents and replacements.
package normalizer

import (
	"encoding/json"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/chars"
	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// Normalizer is a row of steps. The empty one changes nothing.
type Normalizer []step

// A step appends the rewritten src, which is not empty, to dst, which is.
type step func(dst *aligned.Text, src aligned.Text)

// Scratch is the memory that steps write to in turn.
type Scratch [2]aligned.Text

// Parse builds the "normalizer" of a tokenizer.json.
func Parse(raw json.RawMessage) (n Normalizer, err error) {
	err = config.Each(raw, "normalizers", func(p *config.Part) { n = append(n, steps(p)...) })
	return n, err
}

func steps(p *config.Part) []step {
	switch p.Type {
	case "BertNormalizer":
		return bert(p)
	case "NFC", "NFD", "NFKC", "NFKD":
		return []step{normalForm(p.Type)}
	case "Lowercase":
		return []step{eachRune(lowercase)}
	case "StripAccents":
		return []step{remove(chars.IsMark)}
	case "Strip":
		return []step{strip(p.Bool("strip_left"), p.Bool("strip_right"))}
	case "Prepend":
		return []step{prepend(p.Text("prepend"))}
	case "Replace":
		find, _ := p.Pattern()
		return []step{replace(find, p.Text("content"))}
	case "Precompiled":
		return []step{precompiled(p)}
	case "Nmt":
		return []step{eachRune(nmt)}
	case "ByteLevel":
		return []step{(*aligned.Text).AppendSpelled}
	}
	p.Fail(config.ErrUnknownType)
	return nil
}

// Apply returns the normalized text, which is valid until s is used again.
func (n Normalizer) Apply(text aligned.Text, s *Scratch) aligned.Text {
	for i, step := range n {
		if text.Len() == 0 {
			break
		}
		dst := &s[i%2]
		dst.Reset()
		step(dst, text)
		text = *dst
	}
	return text
}
