package hub

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"
)

// tree is the files of a commit, by their paths.
type tree map[string]entry

// entry describes a file, as huggingface_hub stores it in the cache's trees/.
type entry struct {
	Size    int64  `json:"size"`
	GitHash string `json:"blob_id"`
	SHA256  string `json:"lfs_sha256,omitempty"` // of a large file, of which git holds only a pointer
	LFSSize int64  `json:"lfs_size,omitempty"`
	XetHash string `json:"xet_hash,omitempty"`
}

var hashPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func (t tree) has(name string) bool {
	_, listed := t[name]
	return listed
}

// hasHashes is false for a list that is not worth keeping, since its hashes were withheld.
func (t tree) hasHashes() bool {
	for _, e := range t {
		if !e.hasHash() {
			return false
		}
	}
	return true
}

func (e entry) blobName() string { return cmp.Or(e.SHA256, e.GitHash) }

func (e entry) hasHash() bool { return hashPattern.MatchString(e.blobName()) }

// hashOf returns what the blob's name would be for these contents.
func (e entry) hashOf(contents io.Reader) (string, error) {
	h := sha256.New()
	if e.SHA256 == "" {
		h = sha1.New()
		fmt.Fprintf(h, "blob %d\x00", e.Size)
	}
	_, err := io.Copy(h, contents)
	return hex.EncodeToString(h.Sum(nil)), err
}
