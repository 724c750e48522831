package texts

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// eachLine calls use until it gives an error, to which it adds the line's number.
func eachLine(file *bufio.Reader, use func(n int, line string) error) error {
	for n, ended := 1, false; !ended; n++ {
		line, err := file.ReadString('\n')
		ended = errors.Is(err, io.EOF)
		if err == nil || ended {
			err = checkText(line)
		}
		if err == nil && line != "" {
			err = use(n, strings.TrimSuffix(line, "\n"))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", atLine(n), err)
		}
	}
	return nil
}

// readLines takes a blank line for a text, so that the nth result is that of the nth line. Those at the end are no texts.
func readLines(file *bufio.Reader, doubtful bool, emit func(Text) error) error {
	last := 0                  // the line that was emitted last
	spaces := map[int]string{} // those since then that are blank, but not empty
	return eachLine(file, func(n int, line string) error {
		if strings.TrimSpace(line) == "" {
			if line != "" {
				spaces[n] = line
			}
			return nil
		}
		if doubtful && last == 0 && strings.ContainsAny(line[:1], `"[{`) && json.Valid([]byte(line)) {
			return errors.New("this may be JSON or a plain text; say --input-format jsonl or --input-format lines")
		}
		for last++; last < n; last++ {
			if err := emit(Text{Parts: []string{spaces[last]}, Place: atLine(last)}); err != nil {
				return err
			}
		}
		clear(spaces)
		return emit(Text{Parts: []string{line}, Place: atLine(n)})
	})
}
