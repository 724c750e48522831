package normalizer

import (
	"bytes"
	"unicode"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/pattern"
)

// replace gives the content the span of the last character that it replaces.
func replace(find pattern.Pattern, content string) step {
	return func(dst *aligned.Text, src aligned.Text) {
		copied := 0
		for _, match := range find(nil, src.Bytes) {
			dst.Append(src.Slice(copied, match.Start))
			dst.AppendString(content, src.Before(match.End))
			copied = match.End
		}
		dst.Append(src.Slice(copied, src.Len()))
	}
}

func prepend(prefix string) step {
	return func(dst *aligned.Text, src aligned.Text) {
		dst.AppendString(prefix, src.Spans[0])
		dst.Append(src)
	}
}

func strip(left, right bool) step {
	return func(dst *aligned.Text, src aligned.Text) {
		start, end := 0, src.Len()
		if right {
			end = len(bytes.TrimRightFunc(src.Bytes, unicode.IsSpace))
		}
		if left {
			start = end - len(bytes.TrimLeftFunc(src.Bytes[:end], unicode.IsSpace))
		}
		dst.Append(src.Slice(start, end))
	}
}
