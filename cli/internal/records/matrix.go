package records

import (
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

// Matrix is a [Writer] of .npy, for records that are a [Vector]. Its header counts the rows, so they wait in a file.
type Matrix struct {
	spool       *os.File
	rows, width int
}

// NewMatrix returns a matrix whose rows wait in a folder, or with "" in the system's temporary one.
func NewMatrix(folder string, width int) (*Matrix, error) {
	spool, err := os.CreateTemp(folder, ".tenon-rows-*")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // where an open file can be removed, not even a kill then leaves it behind
	return &Matrix{spool: spool, width: width}, nil
}

func (m *Matrix) Write(r Record, _ []json.RawMessage) error {
	m.rows++
	return binary.Write(m.spool, binary.LittleEndian, r.(Vector).Floats())
}

// Flush does nothing, since the header is not yet known.
func (m *Matrix) Flush() error { return nil }

// Finish writes the whole file.
func (m *Matrix) Finish(w io.Writer) error {
	header, err := npy.Float32Header(m.rows, m.width)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	_, err = io.Copy(w, io.NewSectionReader(m.spool, 0, 4*int64(m.rows)*int64(m.width)))
	return err
}

// Close removes the rows' file.
func (m *Matrix) Close() error {
	closeErr := m.spool.Close()
	if err := os.Remove(m.spool.Name()); !errors.Is(err, os.ErrNotExist) {
		return errors.Join(closeErr, err)
	}
	return closeErr
}
