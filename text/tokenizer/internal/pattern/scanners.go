package pattern

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// GPT2 is the expression that the ByteLevel pre-tokenizer splits by.
const GPT2 = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

// A scanner returns the length of the match at the start of text, or 0.
type scanner func(text []byte) int

// scanners match the expressions that most published tokenizers use, many times faster than an engine.
var scanners = map[string]scanner{
	GPT2: gpt2,
	`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`: gpt4(3),
	`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`:      gpt4(1),
	`<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+`:                         clip,
	`\s+`: func(text []byte) int { return runEnd(text, 0, space) },
}

func (s scanner) findAll(matches []Range, text []byte) []Range {
	for start := 0; start < len(text); {
		length := s(text[start:])
		if length > 0 {
			matches = append(matches, Range{start, start + length})
		} else {
			_, length = utf8.DecodeRune(text[start:])
		}
		start += length
	}
	return matches
}

func gpt2(text []byte) int {
	if length := contraction(text, bytes.Equal); length > 0 {
		return length
	}
	start := optionalSpace(text)
	if k, _ := kindAt(text, start); k != space {
		return runEnd(text, start, k)
	}
	return leaveLastSpace(text, runEnd(text, 0, space))
}

// gpt4 is the expression of GPT-4 and Llama 3, which take up to three digits at once, and of Qwen, which takes one.
func gpt4(maxDigits int) scanner {
	return func(text []byte) int {
		if length := contraction(text, bytes.EqualFold); length > 0 {
			return length
		}
		first, size := kindAt(text, 0)
		if first == number {
			return digitsEnd(text, maxDigits)
		}
		if end := runEnd(text, size, letter); first == letter || end > size && !isNewline(text[0]) {
			return end
		}
		start := optionalSpace(text)
		if end := runEnd(text, start, other); end > start {
			for end < len(text) && isNewline(text[end]) {
				end++
			}
			return end
		}
		end := runEnd(text, 0, space)
		if newline := bytes.LastIndexAny(text[:end], "\r\n"); newline >= 0 {
			return newline + 1
		}
		return leaveLastSpace(text, end)
	}
}

func clip(text []byte) int {
	for _, marker := range [...]string{"<|startoftext|>", "<|endoftext|>"} {
		if bytes.HasPrefix(text, []byte(marker)) {
			return len(marker)
		}
	}
	if length := contraction(text, bytes.Equal); length > 0 {
		return length
	}
	k, size := kindAt(text, 0)
	switch k {
	case space:
		return 0
	case number:
		return size
	}
	return runEnd(text, size, k)
}

var contractions = bytes.Fields([]byte("s t re ve m ll d"))

func contraction(text []byte, equal func(a, b []byte) bool) int {
	if text[0] != '\'' {
		return 0
	}
	// Two bytes are two letters, or the long s, which folds to s.
	for end := 2; end <= min(3, len(text)); end++ {
		for _, ending := range contractions {
			if equal(text[1:end], ending) {
				return end
			}
		}
	}
	return 0
}

func digitsEnd(text []byte, maxDigits int) (end int) {
	for range maxDigits {
		if k, size := kindAt(text, end); k == number {
			end += size
		}
	}
	return end
}

func optionalSpace(text []byte) int {
	if text[0] == ' ' {
		return 1
	}
	return 0
}

// leaveLastSpace is \s+(?!\S)|\s+ for white space that reaches end: its last character goes with the next word.
func leaveLastSpace(text []byte, end int) int {
	_, size := utf8.DecodeLastRune(text[:end])
	if end == len(text) || end == size {
		return end
	}
	return end - size
}

func isNewline(b byte) bool { return b == '\r' || b == '\n' }

// kind is \s, \p{L}, \p{N} or none of them.
type kind uint8

const (
	space kind = iota
	letter
	number
	other
)

func kindOf(r rune) kind {
	switch {
	case unicode.IsLetter(r):
		return letter
	case unicode.IsNumber(r):
		return number
	case unicode.IsSpace(r):
		return space
	}
	return other
}

var asciiKinds = func() (kinds [utf8.RuneSelf]kind) {
	for r := range kinds {
		kinds[r] = kindOf(rune(r))
	}
	return kinds
}()

// kindAt returns the kind and size of a character. The end of the text is a space of size 0.
func kindAt(text []byte, index int) (kind, int) {
	if index == len(text) {
		return space, 0
	}
	if b := text[index]; b < utf8.RuneSelf {
		return asciiKinds[b], 1
	}
	r, size := utf8.DecodeRune(text[index:])
	return kindOf(r), size
}

// runEnd returns where the characters of a kind from start on end.
func runEnd(text []byte, start int, want kind) int {
	for start < len(text) {
		k, size := kindAt(text, start)
		if k != want {
			break
		}
		start += size
	}
	return start
}
