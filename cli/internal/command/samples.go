package command

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/stored"
	"github.com/tenon/tenon/internal/batch"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/tensor"
)

// sampleFiles puts in the place of each folder its data sets, which hold numbered inputs, or else its files.
func sampleFiles(args []string) (files []string, err error) {
	for _, arg := range args {
		if !isFolder(arg) {
			files = append(files, arg)
			continue
		}
		for _, folder := range stored.Folders(arg) {
			contents := filesIn(folder)
			switch {
			case len(contents) == 0:
				return nil, fmt.Errorf("the folder %s has no files, want inputs", folder)
			case slices.Contains(contents, filepath.Join(folder, "input_0.pb")) || slices.Contains(contents, filepath.Join(folder, "input_0.npy")):
				files = append(files, folder)
			default:
				files = append(files, contents...)
			}
		}
	}
	return files, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// filesIn lists a folder's files that are not hidden. It gives none for anything else.
func filesIn(folder string) (files []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); !strings.HasPrefix(entry.Name(), ".") && !isFolder(path) {
			files = append(files, path)
		}
	}
	return files
}

// withContents returns the paths, and the files in those that are folders.
func withContents(paths []string) []string {
	all := slices.Clone(paths)
	for _, path := range paths {
		all = append(all, filesIn(path)...)
	}
	return all
}

// readSamples reads what sampleFiles gave. A sample ends when every input has a value.
func (f *inputFlags) readSamples(model *tenon.Model, files []string) (samples []tenon.Values, err error) {
	ports, sample := model.Inputs(), tenon.Values{}
	missing := func() []tenon.Port {
		return slices.DeleteFunc(slices.Clone(ports), func(p tenon.Port) bool { return sample[p.Name] != nil })
	}
	for _, file := range files {
		var values tenon.Values
		switch {
		case isFolder(file) && len(sample) == 0:
			values, err = codec.ReadNumbered(file, "input", ports)
			f.settled = slices.Collect(maps.Keys(values))
		case isTable(file) || extension(file) == "npy" || extension(file) == "npz":
			values, err = f.read(withOpenBatch(missing()), []string{file})
		default:
			values, err = f.read(missing(), []string{file})
		}
		if err != nil {
			return nil, err
		}
		maps.Copy(sample, values)
		if len(sample) < len(ports) {
			continue
		}
		if err := f.hold(model, sample); err != nil {
			return nil, err
		}
		samples = append(samples, cutBatches(sample, ports)...)
		sample, f.settled = tenon.Values{}, nil
	}
	if len(sample) > 0 {
		return nil, usagef("sample %d has no file for %s", len(samples)+1, codec.ListPorts(missing()))
	}
	return samples, nil
}

// fixedBatch returns the first dim of a tensor of several axes, if that is a number above 0.
func fixedBatch(port tenon.Port) (int, bool) {
	if port.Type.Rank() < 2 {
		return 0, false
	}
	size, fixed := port.Type.Shape[0].Int()
	return size, fixed && size > 0
}

// withOpenBatch lets a file have more rows than the model takes at once.
func withOpenBatch(ports []tenon.Port) []tenon.Port {
	for i, port := range ports {
		if _, fixed := fixedBatch(port); fixed {
			ports[i].Type.Shape = append(tensor.Shape{tensor.Unknown()}, port.Type.Shape[1:]...)
		}
	}
	return ports
}

// cutBatches makes several samples of one whose tensors all hold the same number of the model's fixed batches.
func cutBatches(sample tenon.Values, ports []tenon.Port) []tenon.Values {
	var parts []tenon.Values
	for _, port := range ports {
		t, isTensor := sample[port.Name].(*tensor.Tensor)
		size, fixed := fixedBatch(port)
		if !isTensor || !fixed || t.Rank() == 0 || t.Dims()[0] == 0 || t.Dims()[0]%size != 0 || parts != nil && t.Dims()[0] != size*len(parts) {
			return []tenon.Values{sample}
		}
		for i := range t.Dims()[0] / size {
			if i == len(parts) {
				parts = append(parts, tenon.Values{})
			}
			parts[i][port.Name] = batch.Rows(t, i*size, (i+1)*size)
		}
	}
	return parts
}
