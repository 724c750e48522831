package api

import (
	"flag"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	update = flag.Bool("update", false, "write the records again, with the names that the docs have come to show")
	beam   = flag.Bool("beam", false, "also check tenonbeam, which downloads and compiles Apache Beam")
)

func TestLibrary(t *testing.T) { check(t, "..", "library.txt") }

func TestBeam(t *testing.T) {
	if !*beam {
		t.Skip("needs -beam")
	}
	check(t, "../tenonbeam", "beam.txt")
}

func check(t *testing.T, folder, file string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	all, current := load(t, folder), map[string]string{}
	for _, d := range all {
		current[d.key()] = d.line()
	}
	recorded := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		key, _, _ := strings.Cut(line, ": ")
		recorded[key] = true
		if current[key] != line && !*update {
			t.Errorf("a promise is broken; see docs/contributing.md\nwas: %s\nnow: %s", line, current[key])
		}
	}
	if *update {
		lines := promised(all, recorded, pages(t))
		if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// page is the set of words in a page's code, and of pairs such as "tensor.Of".
// A package that it uses is there as "tensor.", and a name that starts a span of code as "`Of".
type page map[string]bool

var (
	code = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	word = regexp.MustCompile("`?\\w+(\\.\\w+)*")
)

func pageOf(text string) page {
	p := page{}
	for _, chain := range word.FindAllString(text, -1) {
		p[chain] = true
		parts := strings.Split(strings.TrimPrefix(chain, "`"), ".")
		for i, part := range parts {
			p[part] = true
			if i > 0 {
				p[parts[i-1]+"."] = true
				p[parts[i-1]+"."+part] = true
			}
		}
	}
	return p
}

// pages returns the README, docs/, the examples and the root package's go doc.
func pages(t *testing.T) []page {
	doc, err := exec.Command("go", "doc", "-C", "..", "-all", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := []page{pageOf(string(doc))}
	read := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".md" && filepath.Ext(path) != ".go" {
			return err
		}
		data, err := os.ReadFile(path)
		text := string(data)
		if filepath.Ext(path) == ".md" {
			text = strings.Join(code.FindAllString(text, -1), " ")
		}
		all = append(all, pageOf(text))
		return err
	}
	examples, _ := filepath.Glob("../example*") // the folder, and the Examples that go doc shows
	for _, root := range append(examples, "../README.md", "../docs") {
		if err := filepath.WalkDir(root, read); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

// promised returns the lines of the root package, of what is recorded or a page shows, and of the types that those lines mention.
func promised(all []declaration, recorded map[string]bool, pages []page) []string {
	reached, lines := map[string]bool{}, map[string]bool{}
	for count := -1; count != len(lines); {
		count = len(lines)
		for _, d := range all {
			name := d.pkg.Name() + "." + d.name
			shows := func(p page) bool { return p[name] || p[d.pkg.Name()+"."] && p["`"+d.name] }
			if d.member != "" {
				shows = func(p page) bool { return reached[name] && p[d.member] }
			}
			mentioned := reached[name] && (d.member == "" || isInterface(d))
			if d.pkg.Path() == module || recorded[d.key()] || mentioned || slices.ContainsFunc(pages, shows) {
				lines[d.line()] = true
				for _, other := range append(d.mentions, name) {
					reached[other] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(lines))
}

func isInterface(d declaration) bool { return types.IsInterface(d.pkg.Scope().Lookup(d.name).Type()) }
