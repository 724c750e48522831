// Package npy reads and writes NumPy's .npy files.
package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// Magic starts every .npy file.
const Magic = "\x93NUMPY"

// codes gives NumPy's kind and size of each dtype that it has, strings aside.
var codes = map[tensor.DType]string{
	tensor.Bool: "b1", tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Complex64: "c8", tensor.Complex128: "c16",
}

// header is what the Python dictionary at the start of a file says.
type header struct {
	dtype     tensor.DType
	dims      []int
	size      int // of an element, in bytes
	word      int // the bytes that are swapped together
	bigEndian bool
	fortran   bool
}

var (
	descrKey = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([a-zA-Z])(\d{1,8})['"]`)
	orderKey = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeKey = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// Decode reads an array of numbers, bools or fixed-width strings, in either
// byte order and either axis order. The result shares no memory with file.
func Decode(file []byte) (*tensor.Tensor, error) {
	text, data, err := split(file)
	if err != nil {
		return nil, err
	}
	h, err := parseHeader(text)
	if err != nil {
		return nil, err
	}
	n, err := tensor.Count(h.dims)
	if err != nil {
		return nil, err
	}
	if len(data)/h.size != n || len(data)%h.size != 0 {
		return nil, fmt.Errorf("got %d bytes of data, want %d elements of %d bytes for %v%v", len(data), n, h.size, h.dtype, h.dims)
	}
	if h.dtype == tensor.String {
		elements := make([]byte, len(data))
		h.arrange(elements, data)
		return tensor.Vector(h.strings(elements)...).Reshape(h.dims...), nil
	}
	t := tensor.New(h.dtype, h.dims...)
	h.arrange(t.Bytes(), data)
	if h.dtype == tensor.Bool {
		for i, b := range t.Bytes() {
			t.Bytes()[i] = min(b, 1)
		}
	}
	return t, t.Err()
}

func split(file []byte) (text string, data []byte, err error) {
	rest, ok := bytes.CutPrefix(file, []byte(Magic))
	if !ok || len(rest) < 6 {
		return "", nil, errors.New("not a .npy file")
	}
	var length uint64
	switch version := rest[0]; version {
	case 1:
		length, rest = uint64(binary.LittleEndian.Uint16(rest[2:])), rest[4:]
	case 2, 3:
		length, rest = uint64(binary.LittleEndian.Uint32(rest[2:])), rest[6:]
	default:
		return "", nil, fmt.Errorf("the .npy version is %d, want 1, 2 or 3", version)
	}
	if length > uint64(len(rest)) {
		return "", nil, fmt.Errorf("the header takes %d bytes, but the file ends after %d", length, len(rest))
	}
	return string(rest[:length]), rest[length:], nil
}

func parseHeader(text string) (h header, err error) {
	descr, order, shape := descrKey.FindStringSubmatch(text), orderKey.FindStringSubmatch(text), shapeKey.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return h, fmt.Errorf("got the header %.120q, want an array of numbers, bools or fixed-width strings", strings.TrimSpace(text))
	}
	h.bigEndian, h.fortran = descr[1] == ">", order[1] == "True"
	h.size, _ = strconv.Atoi(descr[3])
	h.word = h.size
	switch descr[2] {
	case "U":
		h.dtype, h.size, h.word = tensor.String, 4*h.size, 4
	case "S":
		h.dtype, h.word = tensor.String, 1
	case "c":
		h.word /= 2
	}
	for dtype, code := range codes {
		if code == descr[2]+descr[3] {
			h.dtype = dtype
		}
	}
	if h.dtype == tensor.Undefined || h.size == 0 {
		return h, fmt.Errorf("NumPy's type %s%s matches no ONNX dtype", descr[2], descr[3])
	}
	for field := range strings.FieldsSeq(strings.ReplaceAll(shape[1], ",", " ")) {
		d, err := strconv.Atoi(strings.TrimSuffix(field, "L")) // Python 2 marks its long integers
		if err != nil {
			return h, fmt.Errorf("the shape (%.80s) is not a list of dims", shape[1])
		}
		h.dims = append(h.dims, d)
	}
	return h, nil
}

// arrange copies the file's elements in row-major order, little-endian.
func (h header) arrange(dst, src []byte) {
	copy(dst, src)
	for i := 0; h.fortran && i*h.size < len(src); i++ {
		rest, at := i, 0
		for _, d := range h.dims {
			rest, at = rest/d, at*d+rest%d
		}
		copy(dst[at*h.size:][:h.size], src[i*h.size:])
	}
	if h.bigEndian {
		for word := range slices.Chunk(dst, h.word) {
			slices.Reverse(word)
		}
	}
}

// strings reads elements of bytes or of UTF-32, padded with zeros.
func (h header) strings(elements []byte) (texts []string) {
	for element := range slices.Chunk(elements, h.size) {
		text := string(element)
		if h.word == 4 {
			runes := make([]rune, 0, h.size/4)
			for code := range slices.Chunk(element, 4) {
				runes = append(runes, rune(binary.LittleEndian.Uint32(code)))
			}
			text = string(runes)
		}
		texts = append(texts, strings.TrimRight(text, "\x00"))
	}
	return texts
}

// Encode returns the file for a tensor of a dtype that NumPy has.
func Encode(t *tensor.Tensor) ([]byte, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	code, data := codes[t.DType()], t.Bytes()
	if texts, err := tensor.Data[string](t); err == nil {
		code, data = encodeStrings(texts)
	}
	if code == "" {
		return nil, fmt.Errorf("NumPy has no %v", t.DType())
	}
	header, err := headerOf(t.DType(), code, t.Dims())
	if err != nil {
		return nil, err
	}
	return append(header, data...), nil
}

// Float32Header returns what comes before the elements in a file of float32, for one that is written in pieces.
func Float32Header(dims ...int) ([]byte, error) {
	return headerOf(tensor.Float32, codes[tensor.Float32], dims)
}

func headerOf(dtype tensor.DType, code string, dims []int) ([]byte, error) {
	order := "<"
	if dtype.Size() == 1 {
		order = "|"
	}
	shape := strings.ReplaceAll(strings.Trim(fmt.Sprint(dims), "[]"), " ", ", ")
	if len(dims) == 1 {
		shape += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", order, code, shape)
	const start, align = Magic + "\x01\x00", 64
	text += strings.Repeat(" ", -(len(start)+2+len(text)+1)&(align-1)) + "\n"
	if len(text) > math.MaxUint16 {
		return nil, fmt.Errorf("rank %d is too high for NumPy", len(dims))
	}
	return slices.Concat(binary.LittleEndian.AppendUint16([]byte(start), uint16(len(text))), []byte(text)), nil
}

func encodeStrings(texts []string) (code string, data []byte) {
	width := 1
	for _, text := range texts {
		width = max(width, len([]rune(text)))
	}
	data = make([]byte, 4*width*len(texts))
	for i, text := range texts {
		for j, r := range []rune(text) {
			binary.LittleEndian.PutUint32(data[4*(i*width+j):], uint32(r))
		}
	}
	return "U" + strconv.Itoa(width), data
}
