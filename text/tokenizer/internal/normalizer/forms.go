package normalizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/chars"
)

var forms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

// normalForm uses only the tables of package norm. Its own algorithm does not tell where a character came from,
// and inserts a joiner after 30 marks.
func normalForm(name string) step {
	form, decomposition := forms[name], forms[strings.Replace(name, "C", "D", 1)]
	return func(dst *aligned.Text, src aligned.Text) {
		var edits []edit
		copied := 0
		for start, end := nextRun(src.Bytes, 0); start < end; start, end = nextRun(src.Bytes, end) {
			run := src.Bytes[start:end]
			if form.QuickSpan(run) == len(run) {
				continue
			}
			edits = decompose(edits[:0], run, decomposition)
			reorder(edits)
			if form != decomposition {
				edits = compose(edits)
			}
			dst.Append(src.Slice(copied, start))
			applyEdits(dst, src, start, edits)
			copied = end
		}
		dst.Append(src.Slice(copied, src.Len()))
	}
}

// nextRun finds characters beyond ASCII, with the one before them, to which they may attach. Nothing else can change.
func nextRun(text []byte, from int) (start, end int) {
	start = from
	for start < len(text) && text[start] < utf8.RuneSelf {
		start++
	}
	end = start
	for end < len(text) && text[end] >= utf8.RuneSelf {
		end++
	}
	if from < start && start < end {
		start--
	}
	return start, end
}

func decompose(edits []edit, text []byte, form norm.Form) []edit {
	var buffer []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		first := len(edits)
		if chars.InUnicode9(r) {
			parts := form.Properties(text).Decomposition()
			if isHangulSyllable(r) { // these decompose by arithmetic, and are not in the table
				buffer = form.Append(buffer[:0], text[:size]...)
				parts = buffer
			} else if parts == nil {
				parts = text[:size]
			}
			edits = appendParts(edits, parts)
		} else {
			edits = append(edits, edit{r: r})
		}
		edits[first].consumes = 1
		text = text[size:]
	}
	return edits
}

func isHangulSyllable(r rune) bool { return 0xAC00 <= r && r <= 0xD7A3 }

func appendParts(edits []edit, parts []byte) []edit {
	for len(parts) > 0 {
		r, size := utf8.DecodeRune(parts)
		edits = append(edits, edit{r: r, class: norm.NFD.Properties(parts).CCC()})
		parts = parts[size:]
	}
	return edits
}

// reorder sorts each row of marks by combining class.
func reorder(edits []edit) {
	for start := 0; start < len(edits); {
		end := start
		for end < len(edits) && edits[end].class != 0 {
			end++
		}
		if end-start > 1 {
			slices.SortStableFunc(edits[start:end], func(a, b edit) int { return cmp.Compare(a.class, b.class) })
		}
		start = end + 1
	}
}

// compose joins each character to the last starter, unless one between them has its class or a higher one.
func compose(edits []edit) []edit {
	out := edits[:0]
	starter := -1
	for _, e := range edits {
		last := len(out) - 1
		if starter >= 0 && (starter == last || out[last].class < e.class) {
			if r, ok := composite(out[starter].r, e.r); ok {
				out[starter].r = r
				out[starter].consumes += e.consumes
				continue
			}
		}
		if e.class == 0 {
			starter = len(out)
		}
		out = append(out, e)
	}
	return out
}

func composite(starter, next rune) (rune, bool) {
	if norm.NFC.PropertiesString(string(next)).BoundaryBefore() || !chars.InUnicode9(starter) || !chars.InUnicode9(next) {
		return 0, false
	}
	composed := norm.NFC.String(string(starter) + string(next))
	r, size := utf8.DecodeRuneInString(composed)
	return r, size == len(composed) && chars.InUnicode9(r)
}
