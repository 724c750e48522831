package texts

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// eachLine calls use until it gives false or an error, to which it adds the line's number.
func eachLine(file *bufio.Reader, use func(n int, line string) (more bool, err error)) error {
	for n := 1; ; n++ {
		line, err := file.ReadString('\n')
		more := err == nil
		if errors.Is(err, io.EOF) {
			err = nil
		}
		if err == nil {
			err = checkText(line)
		}
		if err == nil && line != "" {
			var wanted bool
			wanted, err = use(n, strings.TrimSuffix(line, "\n"))
			more = more && wanted
		}
		if err != nil {
			return fmt.Errorf("%s: %w", atLine(n), err)
		}
		if !more {
			return nil
		}
	}
}

// readLines takes a blank line for a text, so that the nth result is that of the nth line. Those at the end are no texts.
func readLines(file *bufio.Reader, doubtful bool, emit func(Text) bool) error {
	last := 0                  // the line that was emitted last
	spaces := map[int]string{} // those since then that are blank, but not empty
	return eachLine(file, func(n int, line string) (bool, error) {
		if strings.TrimSpace(line) == "" {
			if line != "" {
				spaces[n] = line
			}
			return true, nil
		}
		if doubtful && last == 0 && strings.ContainsAny(line[:1], `"[{`) && json.Valid([]byte(line)) {
			return false, errors.New("this may be JSON or a plain text; say --input-format jsonl or --input-format lines")
		}
		for last++; last < n; last++ {
			if !emit(Text{Parts: []string{spaces[last]}, Place: atLine(last)}) {
				return false, nil
			}
		}
		clear(spaces)
		return emit(Text{Parts: []string{line}, Place: atLine(n)}), nil
	})
}
