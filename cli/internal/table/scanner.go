package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

// row is a record of the file.
type row struct {
	line    int
	cells   []string // without the spaces around them
	written []written
}

// written is a cell with its spaces.
type written struct {
	text   string
	quoted bool
}

// text returns a cell with the spaces that its quotes protect.
func (r row) text(column int) string {
	if r.written[column].quoted {
		return r.written[column].text
	}
	return r.cells[column]
}

// filled returns the number of cells up to the last that is not empty.
func (r row) filled() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return n
}

// scanner cuts text into rows. Package csv would not say which cells were quoted or which lines
// were blank, and takes the inch mark of 12" pipe only if it also takes a quote that never closes.
type scanner struct {
	text      *bufio.Reader // whose lines end in LF
	separator string
	lines     int // read so far
	strays    int // quotes that were taken as text, or closed in the middle of a cell
}

func newScanner(text io.Reader, separator rune) *scanner {
	return &scanner{text: bufio.NewReader(text), separator: string(separator)}
}

func (s *scanner) readLine() (string, error) {
	line, err := s.text.ReadString('\n')
	if errors.Is(err, io.EOF) && line == "" {
		return "", io.EOF
	}
	s.lines++
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("line %d: %w", s.lines, err)
	}
	return strings.TrimSuffix(line, "\n"), nil
}

// next returns a row, which has one cell if its line is blank, or io.EOF.
func (s *scanner) next() (row, error) {
	rest, err := s.readLine()
	if err != nil {
		return row{}, err
	}
	most := strings.Count(rest, s.separator) + 1
	r := row{s.lines, make([]string, 0, most), make([]written, 0, most)}
	for more := true; more; {
		var cell written
		cell, rest, err = s.cut(rest)
		if err != nil {
			return row{}, err
		}
		r.cells = append(r.cells, strings.TrimSpace(cell.text))
		r.written = append(r.written, cell)
		rest, more = strings.CutPrefix(rest, s.separator)
		if s.separator == " " {
			more = strings.TrimSpace(rest) != ""
		}
	}
	return r, nil
}

// cut returns the first cell of a line, and the rest from the separator on.
func (s *scanner) cut(line string) (cell written, rest string, err error) {
	if s.separator == " " {
		line = strings.TrimLeft(line, " \t")
	}
	if inside, opens := strings.CutPrefix(strings.TrimLeft(line, " "), `"`); opens {
		first := s.lines
		text, rest, err := s.cutQuoted(inside)
		if err != nil {
			return written{}, "", err
		}
		if s.separator != " " {
			rest = strings.TrimLeft(rest, " ")
		}
		if rest == "" || strings.HasPrefix(rest, s.separator) {
			return written{text, true}, rest, nil
		}
		if s.lines > first {
			s.strays++
			return written{}, "", fmt.Errorf(`line %d opens a quote that line %d closes within a cell; put a cell that starts with " in quotes, and double that mark`, first, s.lines)
		}
	}
	text, _, _ := strings.Cut(line, s.separator)
	if strings.Contains(text, `"`) {
		s.strays++
	}
	return written{text: text}, line[len(text):], nil
}

// cutQuoted returns the text up to the closing quote, which may be on a later line, and what follows that.
func (s *scanner) cutQuoted(line string) (text, rest string, err error) {
	var cell strings.Builder
	for first := s.lines; ; {
		before, after, found := strings.Cut(line, `"`)
		cell.WriteString(before)
		switch {
		case !found:
			cell.WriteByte('\n')
			line, err = s.readLine()
			if errors.Is(err, io.EOF) {
				return "", "", fmt.Errorf("line %d opens a quote that never closes", first)
			} else if err != nil {
				return "", "", err
			}
		case strings.HasPrefix(after, `"`):
			cell.WriteByte('"')
			line = after[1:]
		default:
			return cell.String(), after, nil
		}
	}
}

// lineEnds turns CR LF, a lone CR, and the CR CR LF that Python's csv module writes on Windows into LF.
type lineEnds struct{ *bufio.Reader }

func (l lineEnds) Read(p []byte) (n int, err error) {
	for ; n < len(p) && (n == 0 || l.Buffered() > 0); n++ {
		p[n], err = l.ReadByte()
		if err != nil {
			return n, err
		}
		if p[n] == '\r' {
			p[n] = '\n'
			if !l.skip("\n") {
				l.skip("\r\n")
			}
		}
	}
	return n, nil
}

func (l lineEnds) skip(text string) bool {
	if ahead, _ := l.Peek(len(text)); string(ahead) != text { // an error comes again from the next read
		return false
	}
	_, _ = l.Discard(len(text)) // they are in the buffer
	return true
}
