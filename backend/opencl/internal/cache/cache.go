// Package cache keeps compiled programs in a folder that many processes may share.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An entry is the header, the checksum of the key and the contents, and the contents.
const (
	header = "tenon program 1\n"
	suffix = ".tenon-program"
)

// Key names an entry.
type Key [sha256.Size]byte

// KeyOf returns the key of all that decides an entry's contents.
func KeyOf(parts ...string) Key {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return Key(hash.Sum(nil))
}

// Folder is a cache whose entries take at most Limit bytes together.
type Folder struct {
	Path  string
	Limit int64
}

func (f Folder) file(key Key) string { return filepath.Join(f.Path, hex.EncodeToString(key[:])+suffix) }

func checksum(key Key, contents []byte) []byte {
	hash := sha256.New()
	hash.Write(key[:])
	hash.Write(contents)
	return hash.Sum(nil)
}

// Get returns an entry's contents, unless it is missing, damaged or of another format.
func (f Folder) Get(key Key) (contents []byte, ok bool) {
	name := f.file(key)
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > f.Limit {
		return nil, false
	}
	data, err := os.ReadFile(name)
	data, ok = bytes.CutPrefix(data, []byte(header))
	if err != nil || !ok || len(data) < sha256.Size {
		return nil, false
	}
	sum, contents := data[:sha256.Size], data[sha256.Size:]
	if !bytes.Equal(sum, checksum(key, contents)) {
		return nil, false
	}
	_ = os.Chtimes(name, time.Time{}, time.Now()) // only the order of eviction depends on it
	return contents, true
}

// Put writes an entry whole or not at all, and removes those that were used longest ago until all fit.
func (f Folder) Put(key Key, contents []byte) error {
	entry := slices.Concat([]byte(header), checksum(key, contents), contents)
	if int64(len(entry)) > f.Limit {
		return fmt.Errorf("an entry of %d bytes does not fit a cache of %d", len(entry), f.Limit)
	}
	if err := os.MkdirAll(f.Path, 0o700); err != nil {
		return err
	}
	// It has the suffix, so one that a killed process leaves is evicted in its turn.
	file, err := os.CreateTemp(f.Path, "partial-*"+suffix)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(entry)
	err = errors.Join(err, file.Close())
	if err != nil {
		return err
	}
	if err := os.Rename(file.Name(), f.file(key)); err != nil {
		return err
	}
	return f.evict()
}

func (f Folder) evict() error {
	entries, err := os.ReadDir(f.Path)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(info.Name(), suffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		total += file.Size()
		if total > f.Limit {
			err = errors.Join(err, os.Remove(filepath.Join(f.Path, file.Name())))
		}
	}
	return err
}
