package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// irVersionTag starts every model that is written with its fields in order.
const irVersionTag = 0x08

// wrongFileType returns an error if data is what a failed download leaves in a file's place.
func wrongFileType(data []byte) error {
	start := bytes.ToLower(bytes.TrimLeft(data[:min(len(data), 256)], "\ufeff \t\r\n"))
	switch {
	case bytes.HasPrefix(start, []byte("version https://git-lfs.")):
		return errors.New("the file is a Git LFS pointer, want the file that `git lfs pull` puts in its place")
	case bytes.HasPrefix(start, []byte("<!doctype html")) || bytes.HasPrefix(start, []byte("<html")):
		return errors.New("the file is an HTML page, want the file that the page offers for download")
	}
	return nil
}

// notAModel says what data is, given the error from decoding it.
func notAModel(data []byte, err error) error {
	switch other := wrongFileType(data); {
	case other != nil:
		return other
	case len(data) == 0:
		return errors.New("the file is empty, want an ONNX model")
	case data[0] != irVersionTag:
		return fmt.Errorf("the file starts with %q, want an ONNX model (%w)", data[:min(len(data), 16)], err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the file is truncated after %d bytes, want a whole ONNX model (%w)", len(data), err)
	}
	return fmt.Errorf("the file is damaged, want an ONNX model (%w)", err)
}
