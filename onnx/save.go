package onnx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/limits"
	"github.com/tenon/tenon/onnx/internal/pb"
	"github.com/tenon/tenon/tensor"
)

// SaveOptions says how a saved model differs from the bytes that it came from.
type SaveOptions struct {
	// Weights has new values for initializers and Constant nodes, by the names that
	// nodes read them by. Each must have the old dims. A float is rounded to the old dtype.
	Weights map[string]*tensor.Tensor
	// External returns the model's external data, as in [Options].
	External func(location string) ([]byte, error)
	// Separate puts every weight of 1 KiB or more in the file of external data, as in a model past 2 GiB.
	Separate bool
	// Limits bounds the nodes and their nesting, as in [Options].
	Limits limits.Set
}

const (
	maxFile       = math.MaxInt32 // protobuf's limit
	leastSeparate = 1 << 10
	dataAlignment = 4096 // which lets a runtime map the data
)

// ReplaceWeights returns a model with new weights, and with its external data inside it.
// All else keeps its bytes, also what Tenon does not read.
func ReplaceWeights(model []byte, options SaveOptions) ([]byte, error) {
	if options.Separate {
		return nil, errors.New("separate weights need a file of their own, which only Save writes")
	}
	edited, err := edit(model, options, nil)
	if err != nil {
		return nil, err
	}
	if edited.Len() > maxFile {
		return nil, fmt.Errorf("the model has %d bytes, want at most %d; Save has no such limit", edited.Len(), maxFile)
	}
	return slices.Concat(edited...), nil
}

// Save writes a model with new weights to a file, which may be the one that it
// came from. All else keeps its bytes, also what Tenon does not read.
//
// Whenever it is stopped, the file holds the old model or the new one, whole. For
// that, external data goes to one new file beside it, named by its contents, such as
// "model.onnx.0123456789abcdef.data". The one that an earlier Save wrote for the replaced
// model is then removed, unless another model in the folder names it. No other file is touched.
func Save(name string, model []byte, options SaveOptions) error {
	if err := save(name, model, options); err != nil {
		return fmt.Errorf("saving %s: %w", name, err)
	}
	return nil
}

func save(name string, model []byte, options SaveOptions) error {
	options.Separate = options.Separate || len(model) > maxFile
	data := &dataFile{location: filepath.Base(name) + ".0123456789abcdef.data"}
	edited, err := edit(model, options, data)
	if err != nil {
		return err
	}
	if edited.Len() > maxFile {
		return fmt.Errorf("the model has %d bytes beside its external data, want at most %d", edited.Len(), maxFile)
	}
	folder, superseded := filepath.Dir(name), savedData(name)
	var added string // a file of data that no model has had
	if data.pieces != nil {
		if strings.Contains(data.location, `\`) || !utf8.ValidString(data.location) {
			return errors.New("the name has a backslash or is not UTF-8, want one by which the model can find its external data")
		}
		// The name is known only now, and the model must be edited again to hold it.
		data = &dataFile{location: fmt.Sprintf("%s.%.8x.data", filepath.Base(name), data.digest())}
		edited, err = edit(model, options, data)
		if err != nil {
			return err
		}
		path := filepath.Join(folder, data.location)
		if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
			added = data.location
		}
		if err := atomicfile.WriteLike(name, path, data.pieces...); err != nil {
			return err
		}
	}
	unused, needed := superseded, data.location
	err = atomicfile.Write(name, edited...)
	if err != nil {
		unused, needed = added, savedData(name) // the file may hold either model
	}
	if unused != "" && unused != needed && !namedInFolder(folder, unused) {
		_ = os.Remove(filepath.Join(folder, unused)) // it does no harm if it stays
	}
	return err
}

// edit replaces weights, and moves external data to data, or into the model if that is nil.
func edit(model []byte, options SaveOptions, data *dataFile) (pb.Pieces, error) {
	if _, err := decodeModel(model, &options.Limits); err != nil {
		return nil, err
	}
	r, err := newReplacer(model, options.Limits.Nesting, options.Weights)
	if err != nil {
		return nil, err
	}
	source := &file{Options: Options{External: options.External}, external: map[string][]byte{}}
	return pb.EditTensors(model, options.Limits.Nesting, func(s pb.Stored) (*pb.Tensor, error) {
		external := s.External != nil
		changed, err := r.replacement(s)
		if err != nil {
			return nil, err
		}
		if changed == nil && external {
			changed = s.Tensor
			if err := source.locate(changed); err != nil {
				return nil, fmt.Errorf("tensor %q: %w", s.Name, err)
			}
		}
		stored := cmp.Or(changed, s.Tensor)
		raw := stored.Raw
		if options.Separate {
			raw = stored.Bytes()
		}
		if data != nil && (external && len(raw) > 0 || options.Separate && len(raw) >= leastSeparate) {
			return &pb.Tensor{External: data.add(raw)}, nil
		}
		return changed, nil
	})
}

// dataFile is a file of external data that is being put together.
type dataFile struct {
	location string
	pieces   pb.Pieces
	size     int64
}

var padding [dataAlignment]byte

func (d *dataFile) add(raw []byte) *pb.External {
	gap := -d.size & (dataAlignment - 1)
	place := &pb.External{Location: d.location, Offset: d.size + gap, Length: int64(len(raw))}
	d.pieces, d.size = append(d.pieces, padding[:gap], raw), place.Offset+place.Length
	return place
}

func (d *dataFile) digest() []byte {
	hash := fnv.New64a() // it only tells versions apart, and package crypto would grow every program
	for _, piece := range d.pieces {
		hash.Write(piece)
	}
	return hash.Sum(nil)
}

// savedData returns the file of external data that Save wrote for the model in a file, if it did.
func savedData(name string) string {
	pattern := regexp.MustCompile(`^\.[0-9a-f]{16}\.data$`)
	entries, _ := os.ReadDir(filepath.Dir(name))
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), filepath.Base(name))
		if ok && pattern.MatchString(suffix) {
			if model, _ := os.ReadFile(name); bytes.Contains(model, []byte(entry.Name())) {
				return entry.Name()
			}
		}
	}
	return ""
}

// namedInFolder reports whether a model in a folder may need a file, as a copy of the replaced one does.
func namedInFolder(folder, location string) bool {
	entries, err := os.ReadDir(folder)
	return err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		name := filepath.Join(folder, entry.Name())
		if !mayBeModel(name) {
			return false
		}
		model, err := os.ReadFile(name)
		return err != nil || bytes.Contains(model, []byte(location))
	})
}

// mayBeModel goes by a file's first byte too, since a backup may have any name.
func mayBeModel(name string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFile {
		return false
	}
	if filepath.Ext(name) == ".onnx" {
		return true
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	first, _ := io.ReadAll(io.LimitReader(file, 1))
	return bytes.Equal(first, []byte{irVersionTag})
}
