package command

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
)

// sources are the files that a command reads, and so must not write.
type sources []fs.FileInfo

// sourcesOf takes paths, and arguments of the form name=file. The model, unless it is nil, adds its external data.
func sourcesOf(cmd *cobra.Command, model *tenon.Model, args ...string) (s sources) {
	if model != nil {
		s = slices.Collect(maps.Values(model.Files()))
	}
	for _, arg := range args {
		for path, more := arg, true; more; _, path, more = strings.Cut(path, "=") {
			info, err := os.Stat(path)
			if stdin, ok := cmd.InOrStdin().(*os.File); ok && path == "-" {
				info, err = stdin.Stat()
			}
			if err == nil {
				s = append(s, info)
			}
		}
	}
	return s
}

// spare refuses a flag's path if it is one of the sources.
func (s sources) spare(flag, path string) error {
	target, err := os.Stat(path)
	if err == nil && target.Mode().IsRegular() && slices.ContainsFunc(s, func(source fs.FileInfo) bool { return os.SameFile(source, target) }) {
		return usagef("--%s would replace %s, which is being read", flag, path)
	}
	return nil
}
