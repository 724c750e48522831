package tenon

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/mapped"
	"github.com/tenon/tenon/internal/scheduler"
)

// files reads a model's files, and notices if one has changed since it was first read.
type files struct {
	model    func() (fs.File, error)
	external func(location string) (fs.File, error)
	seen     map[string]fs.FileInfo // by location; the model's is ""
	sums     map[string]uint32
}

func openFile(name string, options []Option, model func() (fs.File, error), external func(string) (fs.File, error)) (*Model, error) {
	source := &files{model, external, map[string]fs.FileInfo{}, map[string]uint32{}}
	m, err := source.load(options)
	if err != nil {
		if pathErr := new(fs.PathError); errors.As(err, &pathErr) && pathErr.Path == name {
			return nil, err
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	m.files = maps.Clone(source.seen)
	options = slices.Clone(options)
	m.loose = &secondPlan{compile: func(ctx context.Context) (*scheduler.Plan, error) {
		again, err := source.load(append(options, LooseDims(), OpenContext(ctx)))
		if err != nil {
			return nil, err
		}
		return again.plan, nil
	}}
	return m, nil
}

func (f *files) load(options []Option) (m *Model, err error) {
	var lent mapped.Set
	defer func() {
		// A change explains any other fault.
		if changed := lent.Close(); changed != nil {
			if m != nil {
				changed = errors.Join(changed, m.Close())
			}
			m, err = nil, changed
		}
	}()
	file, err := f.model()
	if err != nil {
		return nil, err
	}
	data, err := f.read(&lent, file, "")
	if err != nil {
		return nil, err
	}
	return load(data, &lent, func(location string) ([]byte, error) {
		cleaned := path.Clean(strings.ReplaceAll(location, `\`, "/"))
		if !fs.ValidPath(cleaned) || !filepath.IsLocal(cleaned) {
			return nil, fmt.Errorf("the location is %q, want a path inside the model's folder", location)
		}
		file, err := f.external(cleaned)
		if err != nil {
			return nil, err
		}
		return f.read(&lent, file, cleaned)
	}, options)
}

func (f *files) read(lent *mapped.Set, file fs.File, location string) (data []byte, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer catch(&err)
	data, info, err := lent.Read(file)
	if err != nil {
		return nil, err
	}
	sum := sampleSum(data)
	if first := f.seen[location]; first != nil && (first.Size() != info.Size() || !first.ModTime().Equal(info.ModTime()) || f.sums[location] != sum) {
		return nil, fmt.Errorf("%s has changed since the model was opened", info.Name())
	}
	f.seen[location], f.sums[location] = info, sum
	return data, nil
}

// sampleSum tells apart two trainings of one network whose files have one time, as those of reproducible builds do.
func sampleSum(data []byte) (sum uint32) {
	const samples, size = 16, 4096
	for at := 0; at < len(data); at += max(len(data)/samples, size) {
		sum = crc32.Update(sum, crc32.IEEETable, data[at:min(at+size, len(data))])
	}
	return sum
}
