package command

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/valuediff"
)

func (f *runFlags) toFolder() bool { return f.format == "npy" || f.format == "pb" }

func (f *runFlags) pathInFolder(k int, format string) string {
	return filepath.Join(f.output, fmt.Sprintf("output_%d.%s", k, format))
}

// earlierOutputs returns the folder's files of a format that would pass for those of a run with so many outputs,
// or follow on from them. whole says that they count from 0 without a gap, as an earlier run's do.
func (f *runFlags) earlierOutputs(format string, outputs int) (paths []string, whole bool) {
	for k := 0; ; k++ {
		if _, err := os.Lstat(f.pathInFolder(k, format)); err == nil {
			paths = append(paths, f.pathInFolder(k, format))
		} else if k >= outputs {
			return paths, len(paths) == k
		}
	}
}

// spare refuses an --output that would replace or remove a file that is being read.
func (f *runFlags) spare(read sources, outputs int) error {
	err := read.spare("output", f.output)
	if f.toFolder() {
		earlier, _ := f.earlierOutputs(f.format, outputs)
		for _, path := range earlier {
			err = cmp.Or(err, read.spare("output", path))
		}
	}
	return err
}

// writeFolder replaces the folder's outputs of its format as a set. It encodes
// them all first, so that one that the format cannot hold leaves no mix of old and new files.
func (f *runFlags) writeFolder(ports []tenon.Port, out tenon.Values) (err error) {
	files, paths := make([][]byte, len(ports)), make([]string, len(ports))
	for k, port := range ports {
		paths[k] = f.pathInFolder(k, f.format)
		files[k], err = codec.Encode("."+f.format, port.Name, out[port.Name])
		if err != nil {
			return fmt.Errorf("output %q: %w", port.Name, err)
		}
	}
	earlier, whole := f.earlierOutputs(f.format, len(ports))
	extra := slices.DeleteFunc(earlier, func(path string) bool { return slices.Contains(paths, path) })
	if len(extra) > 0 && !whole {
		return fmt.Errorf("%s would pass for one of this run's results; remove it, or choose another --output", extra[0])
	}
	if err := cmp.Or(f.refuseOtherResults(ports, out), os.MkdirAll(f.output, 0o777)); err != nil {
		return err
	}
	for k, file := range files {
		if err := atomicfile.OutputBytes(paths[k], file); err != nil {
			return err
		}
	}
	for _, path := range slices.Backward(extra) {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// refuseOtherResults refuses a folder whose files of the other format hold other results. They may
// be stored answers, so they are not removed, and beside the new files they would pass for this run's.
func (f *runFlags) refuseOtherResults(ports []tenon.Port, out tenon.Values) error {
	format := map[string]string{"npy": "pb", "pb": "npy"}[f.format]
	same := map[string]bool{}
	for k, port := range ports {
		path := f.pathInFolder(k, format)
		stored, err := codec.Read(path, port.Type)
		same[path] = err == nil && valuediff.Compare(out[port.Name], stored, valuediff.Elementwise) == nil
	}
	earlier, _ := f.earlierOutputs(format, len(ports))
	for _, path := range earlier {
		if !same[path] {
			return fmt.Errorf("%s holds another run's result; remove it, or choose another --output", path)
		}
	}
	return nil
}
