package command

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// isTerminal reports whether one of a command's streams is a terminal.
func isTerminal(stream any) bool {
	if watched, ok := stream.(*watchedWriter); ok {
		stream = watched.Writer
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progressBar returns a function that draws a bar and wipes it at the end, if w is a terminal.
func progressBar(w io.Writer) func(done, total int) {
	if !isTerminal(w) {
		return noProgress
	}
	return drawBar(w)
}

// resultsBar is the bar for results that go to a path. Those that are printed to the terminal show progress themselves.
func resultsBar(cmd *cobra.Command, path string) func(done, total int) {
	if path == "" && isTerminal(cmd.OutOrStdout()) {
		return noProgress
	}
	return progressBar(cmd.ErrOrStderr())
}

func noProgress(_, _ int) {}

func drawBar(w io.Writer) func(done, total int) {
	const width = 40
	shown := -1
	return func(done, total int) {
		if done >= total {
			fmt.Fprintf(w, "\r%*s\r", width+len("[] 100%"), "")
		} else if percent := int(100 * int64(done) / int64(total)); percent != shown {
			shown = percent
			fmt.Fprintf(w, "\r[%-*s] %3d%%", width, strings.Repeat("#", width*percent/100), percent)
		}
	}
}

// progressReader reports how much of a file has been read.
type progressReader struct {
	io.Reader
	done, total int
	report      func(done, total int)
}

func (p *progressReader) Read(data []byte) (int, error) {
	n, err := p.Reader.Read(data)
	p.done += n
	p.report(p.done, p.total)
	return n, err
}
