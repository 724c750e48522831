package command

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/cli/internal/texts"
	"github.com/tenon/tenon/text/chat"
)

// converse answers each line of standard input as the next turn of one chat.
func (f *generateFlags) converse(cmd *cobra.Command) error {
	if _, err := f.generator.Template(); err != nil {
		return err
	}
	ask := func() {
		if isTerminal(cmd.OutOrStdout()) {
			fmt.Fprint(cmd.ErrOrStderr(), "> ")
		}
	}
	var lines io.Reader = interruptible{cmd.Context(), cmd.InOrStdin()}
	format := texts.Lines
	if !isTerminal(cmd.InOrStdin()) { // a file may have a byte-order mark, or hold conversations in JSON
		lines, format = f.in.decode(lines), texts.Unknown
	}
	messages := f.opening()
	ask()
	for line, err := range texts.Read(lines, format, f.in.table) {
		if err != nil {
			return inFile("standard input", err)
		}
		if strings.TrimSpace(line.Parts[0]) == "" {
			continue
		}
		messages = append(messages, chat.Message{Role: "user", Content: line.Parts[0]})
		answer, err := f.print(cmd, texts.Text{Messages: messages})
		if err != nil {
			return err
		}
		messages = append(messages, chat.Message{Role: "assistant", Content: answer})
		ask()
	}
	return nil
}
