package normalizer

import (
	"unicode/utf8"

	"github.com/tenon/tenon/text/tokenizer/internal/aligned"
	"github.com/tenon/tenon/text/tokenizer/internal/config"
	"github.com/tenon/tenon/text/tokenizer/internal/pattern"
)

// maxCluster is the most bytes of a grapheme cluster that the reference looks up whole. Longer ones go by character.
const maxCluster = 5

func precompiled(p *config.Part) step {
	var data []byte
	p.Need("precompiled_charsmap", &data)
	m, err := parseCharsMap(data)
	p.Fail(err)
	graphemes := pattern.Graphemes()
	return func(dst *aligned.Text, src aligned.Text) {
		edits := make([]edit, 0, src.Len())
		var clusters []pattern.Range
		for rest := src.Bytes; len(rest) > 0; {
			run := rest[:toPlainBoundary(rest)]
			rest = rest[len(run):]
			if len(run) == 1 {
				edits = m.appendCluster(edits, run)
				continue
			}
			clusters = graphemes(clusters[:0], run)
			for _, c := range clusters {
				edits = m.appendCluster(edits, run[c.Start:c.End])
			}
		}
		applyEdits(dst, src, 0, edits)
	}
}

// toPlainBoundary returns the distance to the first place between ASCII characters other than CR LF.
// A cluster always ends there, so most text needs no search for clusters.
func toPlainBoundary(text []byte) int {
	for i := 1; i < len(text); i++ {
		if text[i-1]|text[i] < utf8.RuneSelf && (text[i-1] != '\r' || text[i] != '\n') {
			return i
		}
	}
	return len(text)
}

func (m *charsMap) appendCluster(edits []edit, cluster []byte) []edit {
	if 1 < len(cluster) && len(cluster) <= maxCluster {
		if replacement, ok := m.lookup(cluster); ok {
			return appendReplacement(edits, utf8.RuneCount(cluster), replacement)
		}
	}
	for len(cluster) > 0 {
		r, size := utf8.DecodeRune(cluster)
		if replacement, ok := m.lookup(cluster[:size]); ok {
			edits = appendReplacement(edits, 1, replacement)
		} else {
			edits = append(edits, edit{r: r, consumes: 1})
		}
		cluster = cluster[size:]
	}
	return edits
}

// appendReplacement replaces count characters. The last edit consumes those left over; at the start of
// a text there may be none, and then the offsets that follow lag, as the reference's do.
func appendReplacement(edits []edit, count int, replacement string) []edit {
	for _, r := range replacement {
		consumes := min(count, 1)
		edits = append(edits, edit{r: r, consumes: int32(consumes)})
		count -= consumes
	}
	if len(edits) > 0 {
		edits[len(edits)-1].consumes += int32(count)
	}
	return edits
}
