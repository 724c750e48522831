package pretokenizer

import (
	"fmt"

	"github.com/tenon/tenon/text/tokenizer/internal/config"
)

// fixedLength cuts words after every so many characters.
func fixedLength(p *config.Part) step {
	length := 5
	p.Optional("length", &length)
	if length < 1 {
		p.Fail(fmt.Errorf("the length is %d, want 1 or more", length))
	}
	return func(w *Words) {
		for _, word := range w.take() {
			start, count := word.Start, 0
			for i := range string(w.Text.Bytes[word.Start:word.End]) {
				if count%length == 0 {
					w.add(start, word.Start+i)
					start = word.Start + i
				}
				count++
			}
			w.add(start, word.End)
		}
	}
}
