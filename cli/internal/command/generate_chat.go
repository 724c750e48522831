package command

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/text/chat"
)

// converse answers each line of standard input as the next turn of one chat.
func (f *generateFlags) converse(cmd *cobra.Command) error {
	if _, err := f.generator.Template(); err != nil {
		return err
	}
	messages := f.opening()
	lines := bufio.NewReader(interruptible{cmd.Context(), cmd.InOrStdin()})
	for ended := false; !ended; {
		if isTerminal(cmd.OutOrStdout()) {
			fmt.Fprint(cmd.ErrOrStderr(), "> ")
		}
		line, err := lines.ReadString('\n')
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return err
		}
		if strings.TrimSpace(line) == "" {
			continue
		}
		messages = append(messages, chat.Message{Role: "user", Content: strings.TrimRight(line, "\r\n")})
		prompt, err := f.generator.EncodeChat(cmd.Context(), messages, f.templateValues)
		if err != nil {
			return err
		}
		answer, err := f.print(cmd, prompt)
		if err != nil {
			return err
		}
		messages = append(messages, chat.Message{Role: "assistant", Content: answer})
	}
	return nil
}
