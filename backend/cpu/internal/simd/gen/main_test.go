package main

import (
	"bytes"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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
	files, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ arch, flags, line string }{
		{"aarch64", "-march=armv8.6-a+fp16", `(WORD \$.*) // (.*)`},
		{"x86_64", "-msyntax=intel -mnaked-reg", `(BYTE \$.*) // (.*)`},
	} {
		t.Run(c.arch, func(t *testing.T) {
			var ours [][]byte
			var texts []string
			for _, text := range files {
				for _, m := range regexp.MustCompile(c.line).FindAllStringSubmatch(string(text), -1) {
					ours = append(ours, directiveBytes(t, m[1]))
					texts = append(texts, m[2])
				}
			}
			if len(texts) == 0 {
				t.Fatal("found no encodings")
			}
			code := assemble(t, c.arch+"-linux-gnu-", strings.Fields(c.flags), texts)
			for i, got := range ours {
				if !bytes.HasPrefix(code, got) {
					t.Fatalf("%s: got % x, want % x", texts[i], got, code[:min(len(got), len(code))])
				}
				code = code[len(got):]
			}
		})
	}
}

// directiveBytes returns what a line of WORD or BYTE directives puts in memory.
func directiveBytes(t *testing.T, line string) (code []byte) {
	for directive := range strings.SplitSeq(line, "; ") {
		_, digits, _ := strings.Cut(directive, "$0x")
		value, err := hex.DecodeString(digits)
		if err != nil {
			t.Fatal(err)
		}
		slices.Reverse(value)
		code = append(code, value...)
	}
	return code
}

// assemble returns the code that the GNU tools with a prefix make of some lines.
func assemble(t *testing.T, tools string, flags, lines []string) []byte {
	if _, err := exec.LookPath(tools + "as"); err != nil {
		t.Skipf("needs %sas", tools)
	}
	object := filepath.Join(t.TempDir(), "code")
	for _, args := range [][]string{
		append([]string{"as", "-o", object}, flags...),
		{"objcopy", "-O", "binary", "-j", ".text", object},
	} {
		command := exec.CommandContext(t.Context(), tools+args[0], args[1:]...)
		command.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %.2000s", err, output)
		}
	}
	code, err := os.ReadFile(object)
	if err != nil {
		t.Fatal(err)
	}
	return code
}
