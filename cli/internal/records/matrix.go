package records

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/tenon/tenon/internal/npy"
)

// Vector is a record that can be a row of a matrix.
type Vector interface {
	Record
	Floats() []float32
}

// WriteMatrix writes .npy, of records that are a [Vector]. Its header counts the rows,
// so they wait in a file in a folder, or with "" in the system's temporary one.
func WriteMatrix(w io.Writer, folder string, width int, source Source) (err error) {
	spool, err := os.CreateTemp(folder, ".tenon-rows-*")
	if err != nil {
		return err
	}
	// Where an open file can be removed, not even a kill then leaves it behind.
	if os.Remove(spool.Name()) != nil {
		defer func() { err = errors.Join(err, os.Remove(spool.Name())) }()
	}
	defer func() { err = errors.Join(err, spool.Close()) }()

	rows := 0
	err = source(func(r Record, _ []json.RawMessage) error {
		rows++
		return binary.Write(spool, binary.LittleEndian, r.(Vector).Floats())
	})
	if err != nil {
		return err
	}
	header, err := npy.Float32Header(rows, width)
	if err != nil {
		return err
	}
	elements := io.NewSectionReader(spool, 0, 4*int64(rows)*int64(width))
	_, err = io.Copy(w, io.MultiReader(bytes.NewReader(header), elements))
	return err
}
