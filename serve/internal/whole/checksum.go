package whole

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tenon/tenon/serve/internal/message"
	"google.golang.org/protobuf/encoding/protowire"
)

// SumsName is the file, beside a model's own, that holds checksums as sha256sum writes them.
const SumsName = "SHA256SUMS"

// CheckSums returns an error if a file that is listed in SHA256SUMS has another checksum, and reports whether all are listed.
func CheckSums(fsys fs.FS, model string, files Snapshot) (all bool, err error) {
	lines, err := fs.ReadFile(fsys, pathOf(model, SumsName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	sums := map[string]string{}
	for line := range strings.Lines(strings.TrimPrefix(string(lines), "\ufeff")) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		sums[path.Join(path.Dir(model), strings.ReplaceAll(strings.TrimLeft(name, " *"), `\`, "/"))] = sum
	}
	return match(fsys, model, files, sums, sha256.New(), SumsName)
}

// checkOwnSums is CheckSums for the SHA-1 checksums that ONNX lets a model give for its external data.
func checkOwnSums(fsys fs.FS, model string, files Snapshot) (all bool, err error) {
	data, err := fs.ReadFile(fsys, model)
	if err != nil {
		return false, err
	}
	const graphField, initializerField, externalField, keyField, valueField = 7, 5, 13, 1, 2
	sums := map[string]string{}
	for _, graph := range fields(data, graphField) {
		for _, initializer := range fields(graph, initializerField) {
			entries := map[string]string{}
			for _, entry := range fields(initializer, externalField) {
				entries[text(entry, keyField)] = text(entry, valueField)
			}
			if entries["checksum"] != "" {
				sums[pathOf(model, strings.ReplaceAll(entries["location"], `\`, "/"))] = entries["checksum"]
			}
		}
	}
	external := maps.Clone(files)
	delete(external, "")
	return match(fsys, model, external, sums, sha1.New(), path.Base(model))
}

// fields returns the contents of each field of this number.
func fields(data []byte, number protowire.Number) (all [][]byte) {
	_ = message.Walk(data, func(f message.Field) error { // the model has been decoded once
		if f.Is(number) {
			all = append(all, f.Data)
		}
		return nil
	})
	return all
}

func text(data []byte, number protowire.Number) (last string) {
	for _, contents := range fields(data, number) {
		last = string(contents)
	}
	return last
}

// match compares files with the sums, which are keyed by path, and which source gave.
func match(fsys fs.FS, model string, files Snapshot, sums map[string]string, h hash.Hash, source string) (all bool, err error) {
	all = true
	for _, location := range slices.Sorted(maps.Keys(files)) {
		name := pathOf(model, location)
		want, listed := sums[name]
		if !listed {
			all = false
			continue
		}
		h.Reset()
		if err := copyFile(h, fsys, name); err != nil {
			return false, err
		}
		if got := hex.EncodeToString(h.Sum(nil)); !strings.EqualFold(got, want) {
			return false, fmt.Errorf("%w %s to match its checksum in %s: it has %s, want %.64s", ErrWaiting, path.Base(name), source, got, want)
		}
	}
	return all, nil
}

func copyFile(to io.Writer, fsys fs.FS, name string) error {
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
