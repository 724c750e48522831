package hub

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tenon/tenon/internal/atomicfile"
)

// repoCache is one model's part of the cache:
//
//	.locks/models--OWNER--NAME/HASH.lock
//	models--OWNER--NAME/blobs/HASH               the contents of a file
//	models--OWNER--NAME/refs/BRANCH              a commit's hash
//	models--OWNER--NAME/snapshots/COMMIT/PATH    a link to a blob
//	models--OWNER--NAME/trees/COMMIT.json        the commit's files, fetched or not
type repoCache struct{ root, repo string }

// treeFile is the form of trees/COMMIT.json.
type treeFile struct {
	Version int  `json:"format_version"`
	Files   tree `json:"files"`
}

const treeVersion = 1

func (c repoCache) path(kind, name string) string {
	return filepath.Join(c.root, c.repo, kind, filepath.FromSlash(name))
}

func (c repoCache) snapshot(commit, name string) string { return c.path("snapshots", commit+"/"+name) }

func (c repoCache) blob(e entry) string { return c.path("blobs", e.blobName()) }

// readRef returns "" unless the cache has a commit for the revision.
func (c repoCache) readRef(revision string) string {
	data, _ := os.ReadFile(c.path("refs", revision))
	if commit := strings.TrimSpace(string(data)); commitPattern.MatchString(commit) {
		return commit
	}
	return ""
}

func (c repoCache) writeRef(revision, commit string) error {
	if c.readRef(revision) == commit {
		return nil
	}
	return writeFile(c.path("refs", revision), []byte(commit))
}

// readTree returns nil unless the cache has a list that it understands.
func (c repoCache) readTree(commit string) tree {
	var file treeFile
	data, err := os.ReadFile(c.path("trees", commit+".json"))
	if err != nil || json.Unmarshal(data, &file) != nil || file.Version != treeVersion {
		return nil
	}
	return file.Files
}

func (c repoCache) writeTree(commit string, files tree) error {
	data, err := json.MarshalIndent(treeFile{treeVersion, files}, "", " ")
	if err != nil {
		return err
	}
	return writeFile(c.path("trees", commit+".json"), data)
}

// present lists the files that a snapshot has.
func (c repoCache) present(commit string) tree {
	files := tree{}
	fsys := os.DirFS(c.snapshot(commit, "."))
	_ = fs.WalkDir(fsys, ".", func(name string, _ fs.DirEntry, _ error) error { // what cannot be read is not there
		if info, err := fs.Stat(fsys, name); err == nil && info.Mode().IsRegular() {
			files[name] = entry{Size: info.Size()}
		}
		return nil
	})
	return files
}

// lock takes the lock on a blob that huggingface_hub takes too. The system frees it if the process dies.
func (c repoCache) lock(ctx context.Context, e entry) (*flock.Flock, error) {
	name := filepath.Join(c.root, ".locks", c.repo, e.blobName()+".lock")
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(name, flock.SetPermissions(0o664))
	_, err := lock.TryLockContext(ctx, 50*time.Millisecond)
	return lock, err
}

func writeFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(name, data)
}

func hasSize(name string, size int64) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && info.Size() == size
}

// linkBlob makes a file of a snapshot. The link is relative, so that the cache can be moved.
func linkBlob(blob, link string) error {
	if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
		return err
	}
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err != nil {
		return err
	}
	temporary := link + "." + rand.Text()
	_ = os.Symlink(target, temporary) // Wine reports success and makes none, so what counts is whether it is there
	if _, err := os.Lstat(temporary); err != nil {
		return os.Rename(blob, link) // as Python does where links need a privilege, on Windows
	}
	return os.Rename(temporary, link)
}
