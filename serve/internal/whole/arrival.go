package whole

import (
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// move is a rename or a new link that may have brought a folder to its path.
type move struct {
	at      time.Time // files that were written later did not come with it
	certain bool      // the folder's own times show a rename or a link
	last    bool      // it was the last change to both the folder and its parent
}

// place is what a path among the operating system's files leads to.
type place struct {
	info     fs.FileInfo
	resolved string // the path without links
	move     move   // as it looked at first sight, since any later change blurs it
}

// places holds folders and all that lie above them, by path.
type places map[string]place

// add notes a folder and those above it, and returns the move of each. Before is what the last poll found.
func (p places) add(folder string, before places) (moves []move) {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if p[folder].info == nil {
			p[folder] = placeOf(folder, before[folder])
		}
		moves = append(moves, p[folder].move)
	}
	return moves
}

func placeOf(folder string, old place) place {
	resolved, _ := filepath.EvalSymlinks(folder) // if that fails, so does stat
	p := place{info: stat(os.DirFS(folder), "."), resolved: resolved}
	switch {
	case p.info == nil:
	case old.info != nil && old.resolved != p.resolved: // a link was swapped, perhaps one that another leads through
		p.move = move{at: time.Now(), certain: true}
	case old.info != nil && identical(old.info, p.info):
		p.move = old.move
		// A new folder may have got the inode of the one that it replaces.
		if m := moveOf(folder); m.certain && m.last && m.at.After(old.move.at) {
			p.move = m
		}
	default:
		p.move = moveOf(folder)
	}
	return p
}

// moveOf reads a folder's times. A rename changes both the folder and its parent, and modifies only the parent.
func moveOf(folder string) move {
	own, err := os.Lstat(folder)
	parent := stat(os.DirFS(filepath.Dir(folder)), ".")
	if err != nil || parent == nil {
		return move{}
	}
	at, ok := changed(folder)
	if !ok {
		return move{at: parent.ModTime()}
	}
	m := move{at: at, certain: own.Mode()&fs.ModeSymlink != 0 || at.After(own.ModTime()), last: at.Equal(parent.ModTime())}
	if at.After(parent.ModTime()) { // as after a chmod
		m.at = parent.ModTime()
	}
	return m
}

// moved reports whether the files' times fit one of the moves, and whether they also rule out a copy in place.
// They cannot if everything happened within one tick of the file system's clock.
func (j *Judge) moved(model string, files Snapshot, moves []move) (possibly, certainly bool) {
	var first, last time.Time
	for location, info := range files {
		target, _ := filepath.EvalSymlinks(j.osPath(pathOf(model, location)))
		at, ok := changed(target)
		if !ok {
			at = info.ModTime()
		}
		if first.IsZero() || at.Before(first) {
			first = at
		}
		if at.After(last) {
			last = at
		}
	}
	for _, m := range moves {
		if !m.at.Before(last) {
			possibly = true
			certainly = certainly || m.certain || m.last && first.Before(m.at)
		}
	}
	return possibly, certainly
}

// renamedOnto reports whether a file has come to its name since it was last written.
func (j *Judge) renamedOnto(model string, now, before fs.FileInfo) bool {
	folder, err := os.Stat(filepath.Dir(j.osPath(model)))
	if j.Root == "" || err != nil || before != nil && identical(now, before) {
		return false
	}
	written := now.ModTime()
	if at, ok := changed(j.osPath(model)); ok && at.After(written) {
		return !folder.ModTime().Before(at) || before != nil && folder.ModTime().After(written)
	}
	// Any other file may have given the folder a later time, as a downloader's record of its progress does.
	return before != nil && folder.ModTime().Equal(written)
}
