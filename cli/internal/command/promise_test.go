package command

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func flagsOf(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, cmd.CommandPath()+" --"+f.Name+" "+f.Value.Type())
		if f.Shorthand != "" {
			lines = append(lines, cmd.CommandPath()+" -"+f.Shorthand+" "+f.Value.Type())
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, flagsOf(sub)...)
	}
	return lines
}

func TestCommandsAndFlagsAreThoseThatWerePromised(t *testing.T) {
	record, err := os.ReadFile("../../../api/command.txt")
	if err != nil {
		t.Fatal(err)
	}
	got := flagsOf(rootCommand(nil))
	slices.Sort(got)
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(record)), "\n"), got); diff != "" {
		t.Errorf("add new lines to api/command.txt; a released line (-) must stay:\n%s", diff)
	}
}
