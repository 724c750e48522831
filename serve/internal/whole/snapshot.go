// Package whole tells whether a model's files belong together and are complete.
//
// Files that have stopped changing may be neither: a copy can stall between the graph
// and its weights, and a download leaves zeros where its data is yet to come.
package whole

import (
	"io/fs"
	"maps"
	"os"
	"path"
)

// Snapshot is the state of a model's files, keyed as by Model.Files: its own is "", and
// the others are under their paths from its folder. A file that is missing is nil.
type Snapshot map[string]fs.FileInfo

// Equal reports whether the same files have the same identities, sizes and times.
func (s Snapshot) Equal(t Snapshot) bool { return maps.EqualFunc(s, t, unchanged) }

func unchanged(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && identical(a, b)
}

// identical takes files that have no identity, as only the operating system's do, for the same.
func identical(a, b fs.FileInfo) bool { return !os.SameFile(a, a) || os.SameFile(a, b) }

// stat follows links, and returns nil for a file that is missing.
func stat(fsys fs.FS, name string) fs.FileInfo {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil
	}
	os.SameFile(info, info) // Windows reads the identity at its first use, by the path
	return info
}

// pathOf returns the path of one of a model's files, given that of its own.
func pathOf(model, location string) string {
	if location == "" {
		return model
	}
	return path.Join(path.Dir(model), location)
}

// Look returns the present state of the same files of a model.
func Look(fsys fs.FS, model string, files Snapshot) Snapshot {
	now := Snapshot{}
	for location := range files {
		now[location] = stat(fsys, pathOf(model, location))
	}
	return now
}

// mostListed bounds the listing of a folder that turns out to be a large tree, once its own files are in.
const mostListed = 4096

// list returns the files in and below a folder, by their paths from it, the nearest first.
func list(fsys fs.FS, folder string) Snapshot {
	files, seen := Snapshot{}, 0
	for pending := []string{"."}; len(pending) > 0 && seen < mostListed; pending = pending[1:] {
		entries, _ := fs.ReadDir(fsys, path.Join(folder, pending[0])) // what cannot be read is not known to be whole
		seen += len(entries)
		for _, entry := range entries {
			name := path.Join(pending[0], entry.Name())
			if info := stat(fsys, path.Join(folder, name)); info != nil && info.IsDir() {
				pending = append(pending, name)
			} else {
				files[name] = info
			}
		}
	}
	return files
}
