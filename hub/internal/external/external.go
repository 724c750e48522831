// Package external finds the files in which an ONNX model keeps its weights. It seeks past
// everything else, so that a model of gigabytes is read in a moment.
package external

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is a type in onnx.proto.
type message int

const (
	other message = iota
	model
	function
	graph
	node
	attribute
	sparseTensor
	denseTensor
	entry
)

// leads gives the fields that lead to a tensor's external_data.
var leads = map[message]map[protowire.Number]message{
	model:        {7: graph, 25: function},
	function:     {7: node, 11: attribute},
	graph:        {1: node, 5: denseTensor, 15: sparseTensor},
	node:         {5: attribute},
	attribute:    {5: denseTensor, 6: graph, 10: denseTensor, 11: graph, 22: sparseTensor, 23: sparseTensor},
	sparseTensor: {1: denseTensor, 2: denseTensor},
	denseTensor:  {13: entry},
}

const (
	maxDepth      = 200
	maxEntryBytes = 8 << 10
)

var errMalformed = errors.New("a field is malformed")

type scanner struct {
	file      *io.SectionReader
	buffer    *bufio.Reader
	at        int64
	locations []string
}

// Locations returns the paths that a model names, each once, as they are written.
func Locations(file io.ReaderAt, size int64) ([]string, error) {
	s := &scanner{file: io.NewSectionReader(file, 0, size)}
	s.buffer = bufio.NewReader(s.file)
	if err := s.scan(model, size, 0); err != nil {
		return nil, fmt.Errorf("this is no ONNX model: at byte %d: %w", s.at, err)
	}
	slices.Sort(s.locations)
	return slices.Compact(s.locations), nil
}

func (s *scanner) ReadByte() (byte, error) {
	s.at++
	return s.buffer.ReadByte()
}

func (s *scanner) scan(kind message, end int64, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("messages nest more than %d deep", maxDepth)
	}
	for s.at < end {
		number, size, err := s.field(end)
		if err != nil {
			return err
		}
		switch inner := leads[kind][number]; inner {
		case other:
			err = s.skip(size)
		case entry:
			err = s.readEntry(size)
		default:
			err = s.scan(inner, s.at+size, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// field reads up to a field's contents, and returns their size. The number is 0 unless they may be a message.
func (s *scanner) field(end int64) (number protowire.Number, size int64, err error) {
	tag, err := binary.ReadUvarint(s)
	if err != nil {
		return 0, 0, err
	}
	var length uint64
	switch n, kind := protowire.DecodeTag(tag); kind {
	case protowire.BytesType:
		number = n
		length, err = binary.ReadUvarint(s)
	case protowire.VarintType:
		_, err = binary.ReadUvarint(s)
	case protowire.Fixed32Type:
		length = 4
	case protowire.Fixed64Type:
		length = 8
	default:
		err = errMalformed
	}
	if err == nil && (s.at > end || length > uint64(end-s.at)) {
		err = io.ErrUnexpectedEOF
	}
	return number, int64(length), err
}

func (s *scanner) skip(size int64) error {
	s.at += size
	if size <= int64(s.buffer.Buffered()) {
		_, err := s.buffer.Discard(int(size))
		return err
	}
	s.buffer.Reset(s.file)
	_, err := s.file.Seek(s.at, io.SeekStart)
	return err
}

// readEntry reads a key and a value, and keeps the value if it is a location.
func (s *scanner) readEntry(size int64) error {
	if size > maxEntryBytes {
		return errMalformed
	}
	end := s.at + size
	texts := map[protowire.Number]string{}
	for s.at < end {
		number, size, err := s.field(end)
		if err != nil {
			return err
		}
		text := make([]byte, size)
		if _, err := io.ReadFull(s.buffer, text); err != nil {
			return err
		}
		s.at += size
		texts[number] = string(text)
	}
	if texts[1] == "location" {
		s.locations = append(s.locations, texts[2])
	}
	return nil
}
