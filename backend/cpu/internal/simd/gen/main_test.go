package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join("..", name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is missing or stale: run go generate", name)
		}
	}
	found, err := filepath.Glob("../*_gen[._]*")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range found {
		if files[filepath.Base(path)] == nil {
			t.Errorf("%s has no description", path)
		}
	}
}

func TestEncodingsAgreeWithBinutils(t *testing.T) {
	if _, err := exec.LookPath("aarch64-linux-gnu-as"); err != nil {
		t.Skip("needs binutils for aarch64")
	}
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	var words, texts []string
	for _, text := range files {
		for _, m := range regexp.MustCompile(`WORD \$0x(\w+) // (.*)`).FindAllStringSubmatch(string(text), -1) {
			words, texts = append(words, m[1]), append(texts, m[2])
		}
	}
	object := filepath.Join(t.TempDir(), "words")
	for _, args := range [][]string{
		{"aarch64-linux-gnu-as", "-march=armv8.6-a+fp16", "-o", object},
		{"aarch64-linux-gnu-objcopy", "-O", "binary", object},
	} {
		command := exec.CommandContext(t.Context(), args[0], args[1:]...)
		command.Stdin = strings.NewReader(strings.Join(texts, "\n") + "\n")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %.2000s", err, output)
		}
	}
	code, err := os.ReadFile(object)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range words {
		if want := fmt.Sprintf("%08x", binary.LittleEndian.Uint32(code[4*i:])); got != want {
			t.Fatalf("%s: got %s, want %s", texts[i], got, want)
		}
	}
}
