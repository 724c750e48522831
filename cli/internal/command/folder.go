package command

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/atomicfile"
	"github.com/tenon/tenon/internal/valuediff"
	"github.com/tenon/tenon/internal/valuefile"
)

func (f *runFlags) toFolder() bool { return f.format == "npy" || f.format == "pb" }

func (f *runFlags) pathInFolder(k int, format string) string {
	return filepath.Join(f.output, fmt.Sprintf("output_%d.%s", k, format))
}

var outputFile = regexp.MustCompile(`^output_(0|[1-9]\d*)\.(npy|pb)$`)

// earlierOutputs returns the files of a format that an earlier run left in the folder.
func (f *runFlags) earlierOutputs(format string) (paths []string) {
	entries, _ := os.ReadDir(f.output) // a folder that is yet to be made has none
	for _, entry := range entries {
		if outputFile.MatchString(entry.Name()) && extension(entry.Name()) == format && !entry.IsDir() {
			paths = append(paths, filepath.Join(f.output, entry.Name()))
		}
	}
	return paths
}

// spare refuses an --output that would replace or remove a file that is being read.
func (f *runFlags) spare(read sources) error {
	err := read.spare("output", f.output)
	if f.toFolder() {
		for _, path := range f.earlierOutputs(f.format) {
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
		if files[k], err = valuefile.Encode("."+f.format, port.Name, out[port.Name]); err != nil {
			return fmt.Errorf("output %q: %w", port.Name, err)
		}
	}
	if err := cmp.Or(f.refuseOtherResults(ports, out), os.MkdirAll(f.output, 0o777)); err != nil {
		return err
	}
	for k, file := range files {
		if err := atomicfile.OutputBytes(paths[k], file); err != nil {
			return err
		}
	}
	for _, path := range f.earlierOutputs(f.format) {
		if !slices.Contains(paths, path) {
			if err := os.Remove(path); err != nil {
				return err
			}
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
		stored, err := valuefile.Read(path, port.Type)
		same[path] = err == nil && valuediff.Compare(out[port.Name], stored, valuediff.Elementwise) == nil
	}
	for _, path := range f.earlierOutputs(format) {
		if !same[path] {
			return fmt.Errorf("%s holds another run's result; remove it, or choose another --output", path)
		}
	}
	return nil
}
