package whole

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// ErrWaiting begins the error for files that are not known to be whole, which goes on to say what would show it.
var ErrWaiting = errors.New("waiting for")

const proofs = "a " + SumsName + " that lists all of the model's files, a folder renamed or a link swapped into place, or an explicit reload"

// Judge remembers what each folder of a tree held when it appeared. Files that are still so, and were not written there, came together.
type Judge struct {
	FS fs.FS
	// Root is the path of FS among the operating system's files, or "" if it has none.
	Root string

	folders map[string]arrival
	links   map[string]arrival // by a model's file that is a link: the folder that it leads to
	places  places             // at the last poll
}

type arrival struct {
	folder  fs.FileInfo
	files   Snapshot
	vouched bool // by whoever started the server, asked for a reload or swapped the link
	moves   []move
}

// Notice records those of the folders that are new, or all if they are vouched for. It does the
// same for the folders that the models' files lead to, if they are links, as in a Kubernetes volume.
func (j *Judge) Notice(folders, models []string, vouched bool) {
	if vouched || j.folders == nil {
		j.folders, j.links = map[string]arrival{}, map[string]arrival{}
	}
	// Nothing is forgotten while its folder is there, or old files would seem to arrive with new ones.
	maps.DeleteFunc(j.folders, func(name string, a arrival) bool { return !a.isIn(stat(j.FS, name)) })
	maps.DeleteFunc(j.links, func(name string, _ arrival) bool { return stat(j.FS, path.Dir(name)) == nil })
	before := j.places
	j.places = places{}
	for _, name := range slices.AppendSeq(slices.Clone(folders), maps.Keys(j.folders)) {
		var moves []move
		if j.Root != "" {
			moves = j.places.add(j.osPath(name), before)
		}
		if old, known := j.folders[name]; !known || !slices.Equal(old.moves, moves) {
			j.folders[name] = arrival{stat(j.FS, name), list(j.FS, name), vouched, moves}
		}
	}
	for _, name := range models {
		target, isLink := j.target(name)
		if !isLink {
			continue
		}
		folder := os.DirFS(filepath.Dir(target))
		if old, known := j.links[name]; !old.isIn(stat(folder, ".")) {
			a := arrival{folder: stat(folder, "."), files: list(folder, "."), vouched: vouched || known}
			if at, ok := changed(j.osPath(name)); ok {
				a.moves = []move{{at: at, certain: true}}
			}
			a.files[path.Base(name)] = a.files[filepath.Base(target)]
			j.links[name] = a
		}
	}
}

func (a arrival) isIn(folder fs.FileInfo) bool {
	return a.folder != nil && folder != nil && identical(a.folder, folder)
}

func (j *Judge) osPath(name string) string { return filepath.Join(j.Root, filepath.FromSlash(name)) }

func (j *Judge) target(name string) (target string, isLink bool) {
	if info, err := fs.Lstat(j.FS, name); j.Root == "" || err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return "", false
	}
	target, err := filepath.EvalSymlinks(j.osPath(name))
	return target, err == nil
}

func (a arrival) holds(model string, files Snapshot) bool {
	for location, info := range files {
		if location == "" {
			location = path.Base(model)
		}
		if !unchanged(a.files[location], info) {
			return false
		}
	}
	return true
}

// Served is what is remembered of the files of a model that is in use.
type Served struct {
	Files Snapshot
	Zeros int64 // the bytes in long runs of zeros, if it is one file
}

// Remember notes the files that a model has just been opened from.
func (j *Judge) Remember(model string, files Snapshot) Served {
	s := Served{Files: files}
	if len(files) == 1 {
		s.Zeros, _, _ = zeros(j.FS, model, leastGap) // with none, the next file is only doubted sooner
	}
	return s
}

// Check returns nil if the files that a model has read are known to be whole. It is to replace old, which may be empty.
func (j *Judge) Check(model string, read Snapshot, old Served) error {
	if read.Equal(old.Files) {
		return nil
	}
	if all, err := CheckSums(j.FS, model, read); all || err != nil {
		return err
	}
	var moves []move
	for _, a := range []arrival{j.folders[path.Dir(model)], j.links[model]} {
		if !a.holds(model, read) {
			continue
		}
		if a.vouched {
			return nil
		}
		moves = append(moves, a.moves...)
	}
	possibly, certainly := j.moved(model, read, moves)
	if certainly {
		return nil
	}
	if len(read) == 1 {
		if j.renamedOnto(model, read[""], old.Files[""]) {
			return nil
		}
		return j.checkZeros(model, read, leastGap, old.Zeros)
	}
	if all, err := checkOwnSums(j.FS, model, read); all || err != nil {
		return err
	}
	switch {
	case possibly:
		return j.checkZeros(model, read, leastGap, 0)
	case newlyNamed(read, old.Files):
		return j.checkZeros(model, read, sector, 0)
	}
	return fmt.Errorf("%w %s: its %d files were written in place, and may not belong together", ErrWaiting, proofs, len(read))
}

// newlyNamed reports whether all the data has names that the old model did not use, and was written between the two graphs.
func newlyNamed(read, old Snapshot) bool {
	for location, info := range read {
		if location == "" {
			continue
		}
		if old[""] == nil || old[location] != nil || !info.ModTime().After(old[""].ModTime()) || info.ModTime().After(read[""].ModTime()) {
			return false
		}
	}
	return true
}

// checkZeros doubts a file that has many more zeros in long runs than usual. A graph's own file cannot end in a gap and still open.
func (j *Judge) checkZeros(model string, files Snapshot, gap, usual int64) error {
	for _, location := range slices.Sorted(maps.Keys(files)) {
		name := pathOf(model, location)
		inGaps, atEnd, err := zeros(j.FS, name, gap)
		if err != nil {
			return err
		}
		if inGaps > usual+usual/4 || atEnd && location != "" {
			return fmt.Errorf("%w %s: %s has a run of zeros, as a download that has stalled leaves", ErrWaiting, proofs, path.Base(name))
		}
	}
	return nil
}
