package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit"
)

// TestMain lets the test's binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("TENON_TEST_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

var (
	ofTenon = regexp.MustCompile(`(^|\| *)(\w+=\S+ )*tenon `)
	// A line that serves, or needs the Hub, a device or another program, is only parsed.
	notRunnable = regexp.MustCompile(`tenon serve|devices --check|hf:|--backend[ =]([^c]|c[^p]|cpu\S)|tenon .*[|&]|\$|--(place|device)`)
	written     = regexp.MustCompile(`(--output|-o|--trace|--save|>) \S+|'[^']*'`)
	inputFile   = regexp.MustCompile(`[^\s=]+\.[a-z]+\b|\b(MODEL|DIR|FILE|INPUT)\b`)
	projectPath = regexp.MustCompile(`(?:^|\s)(?:\./|-C )([\w/-]*\w)|(?:^|\s)((?:scripts|\.ci)/[\w.-]+)`)
)

// TestShellSnippets runs each page's tenon commands in an empty folder, in order. One that needs a file which
// no earlier line made must still name real subcommands and flags. Other commands must name paths that exist.
func TestShellSnippets(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("the snippets need a POSIX shell")
	}
	blocks, err := testkit.Snippets("../..", "sh", "bash")
	if err != nil {
		t.Fatal(err)
	}
	folders, ran := map[string]string{}, 0
	for _, block := range blocks {
		if folders[block.Page] == "" {
			folders[block.Page] = t.TempDir()
		}
		for line := range strings.Lines(strings.ReplaceAll(block.Text, "\\\n", "")) {
			line, _, _ = strings.Cut(strings.TrimSpace(line), " #")
			line = strings.Replace(line, "go run ./cmd/tenon ", "tenon ", 1)
			switch folder := folders[block.Page]; {
			case strings.HasPrefix(line, "#"):
			case !ofTenon.MatchString(line):
				checkPaths(t, block.Place, line)
			case notRunnable.MatchString(line) || lacksFile(folder, line):
				parseOnly(t, block.Place, folder, line)
			default:
				ran++
				if strings.HasPrefix(line, "tenon bench") || strings.HasPrefix(line, "tenon profile") {
					line += " --time 1us"
				}
				shell(t, block.Place, folder, line)
			}
		}
	}
	if ran == 0 {
		t.Error("no snippet could be run")
	}
}

func lacksFile(folder, line string) bool {
	return slices.ContainsFunc(inputFile.FindAllString(written.ReplaceAllString(line, ""), -1), func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err != nil
	})
}

func parseOnly(t *testing.T, place, folder, line string) {
	args := strings.Fields(line[ofTenon.FindStringIndex(line)[1]:])
	if end := slices.IndexFunc(args, func(arg string) bool { return strings.ContainsAny(arg[:1], "|<>&") }); end >= 0 {
		args = args[:end]
	}
	if out := shell(t, place, folder, "tenon "+strings.Join(args, " ")+" --help"); !strings.Contains(out, "Usage:\n  tenon "+args[0]) {
		t.Errorf("%s: there is no command %q", place, args[0])
	}
}

func checkPaths(t *testing.T, place, line string) {
	if !regexp.MustCompile(`^(\w+=\S+ )*(go |bash |scripts/)`).MatchString(line) {
		return
	}
	folder := "../.."
	for _, match := range projectPath.FindAllStringSubmatch(written.ReplaceAllString(line, ""), -1) {
		path := filepath.Join(folder, match[1]+match[2])
		if _, err := os.Stat(path); err != nil {
			t.Errorf("%s: %s: %v", place, line, err)
		} else if strings.Contains(match[0], "-C ") {
			folder = path
		}
	}
}

func shell(t *testing.T, place, folder, line string) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `tenon() { "$TENON_TEST_MAIN" "$@"; }; `+line)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "TENON_TEST_MAIN="+self, "HF_HUB_OFFLINE=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %s: %v\n%s", place, line, err, out)
	}
	return string(out)
}

func TestHelpHasExamplesThatParse(t *testing.T) {
	folder := t.TempDir()
	_, list, _ := strings.Cut(shell(t, "help", folder, "tenon help"), "Available Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	for entry := range strings.Lines(list) {
		name := strings.Fields(entry)[0]
		_, examples, _ := strings.Cut(shell(t, name, folder, "tenon help "+name), "Examples:\n")
		examples, _, _ = strings.Cut(examples, "\n\n")
		if !strings.Contains(examples, "tenon "+name) {
			t.Errorf("tenon %s has no example", name)
		}
		for line := range strings.Lines(strings.ReplaceAll(examples, "\\\n", "")) {
			line, _, _ = strings.Cut(strings.TrimSpace(line), " #")
			if ofTenon.MatchString(line) {
				parseOnly(t, name, folder, line)
			}
		}
	}
	if !strings.Contains(list, "inspect") {
		t.Errorf("got the commands %q, without inspect", list)
	}
}
