package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon/cli/internal/records"
	"github.com/tenon/tenon/cli/internal/texts"
	"github.com/tenon/tenon/text/embed"
)

// textsFlags are those of a command that gives a result for each of some texts.
type textsFlags struct {
	in      textInputFlags
	out     textOutputFlags
	sources []textSource
}

func (f *textsFlags) register(cmd *cobra.Command, moreFormats ...string) {
	f.in.register(cmd)
	f.out.register(cmd, moreFormats...)
}

// settle checks the flags and the inputs.
func (f *textsFlags) settle(cmd *cobra.Command, inputs []string) (err error) {
	if err := f.out.settle(cmd, len(f.in.table.Keep) > 0); err != nil {
		return err
	}
	f.sources, err = f.in.sources(cmd, inputs)
	if err != nil {
		return err
	}
	return sourcesOf(cmd, nil, append(slices.Clip(inputs), "-")...).spare("output", f.out.path)
}

// textJob is what a command does with its texts.
type textJob struct {
	columns []string // the names of the cells in a record's rows
	parts   arity
	// generates says that an input may be a conversation, and takes so long that each result is written by itself.
	generates bool
	// process returns a record for each text.
	process func(ctx context.Context, batch []textInput) ([]records.Record, error)
	// reorder, unless it is nil, stands between the records and their writer.
	reorder func(records.Source) records.Source
}

// arity bounds the parts of a text. The complaint is a format for a count that is out of bounds.
type arity struct {
	least, most int
	complaint   string
}

var (
	oneText          = arity{1, 1, "got %d texts together, want one"}
	textOrPair       = arity{1, 2, "got %d texts together, want one or a pair"}
	queryAndDocument = arity{2, 2, "want a query and a document, got %d text(s); give --query, pairs in JSON, or --columns QUERY,DOCUMENT"}
)

func (job textJob) accept(t texts.Text) error {
	switch count := len(t.Parts); {
	case t.Messages != nil && !job.generates:
		return errors.New("got a conversation, want a string")
	case t.Messages == nil && (count < job.parts.least || count > job.parts.most):
		return fmt.Errorf(job.parts.complaint, count)
	}
	return nil
}

// oneByOne makes a job's process of a function that takes a single text.
func oneByOne(record func(context.Context, textInput) (records.Record, error)) func(context.Context, []textInput) ([]records.Record, error) {
	return func(ctx context.Context, batch []textInput) (results []records.Record, err error) {
		for _, input := range batch {
			result, err := record(ctx, input)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", input.Place, err)
			}
			results = append(results, result)
		}
		return results, nil
	}
}

// stream writes the results as the texts are read, so that there may be any number of them. It writes over no file of the model's folder.
func (f *textsFlags) stream(cmd *cobra.Command, folder string, job textJob) error {
	if err := sourcesOf(cmd, nil, modelFiles(folder)...).spare("output", f.out.path); err != nil {
		return err
	}
	var noting sync.Mutex
	note := func(text string) {
		noting.Lock()
		defer noting.Unlock()
		fmt.Fprintln(cmd.ErrOrStderr(), "tenon:", text)
	}
	var counts textCounts
	err := writeTo(cmd, f.out.path, func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		source := func(write records.Writer) error {
			return f.eachBatch(cmd, job, note, func(batch []textInput) error { return job.run(cmd.Context(), batch, write, buffer, &counts) })
		}
		if job.reorder != nil {
			source = job.reorder(source)
		}
		if err := f.out.write(buffer, f.in.table.Keep, job.columns, source); err != nil {
			return err
		}
		return buffer.Flush()
	})
	if err == nil {
		counts.report(note)
	}
	return err
}

// modelFiles lists those at the depths where a folder has what is read.
func modelFiles(folder string) (files []string) {
	for _, pattern := range []string{"*config*.json", "modules.json", "tokenizer.json", "*.jinja", "*.onnx*", "*/config.json", "*/*.onnx*"} {
		names, _ := fs.Glob(os.DirFS(folder), pattern) // the patterns are valid
		for _, name := range names {
			files = append(files, filepath.Join(folder, name))
		}
	}
	return files
}

func (job textJob) run(ctx context.Context, batch []textInput, write records.Writer, buffer *bufio.Writer, counts *textCounts) error {
	results, err := job.process(ctx, batch)
	if fault, ok := errors.AsType[*embed.TextError](err); ok {
		return fmt.Errorf("%s: %w", batch[fault.Index].Place, fault.Err)
	}
	if err != nil {
		return err
	}
	for i, result := range results {
		counts.add(batch[i], result)
		if err := write(result, batch[i].Kept); err != nil {
			return err
		}
	}
	return buffer.Flush()
}

// eachBatch gives use the texts that have been read, and does not wait for more: a program
// that writes a line and then waits for its result gets it.
func (f *textsFlags) eachBatch(cmd *cobra.Command, job textJob, note func(string), use func([]textInput) error) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	queue := make(chan textInput, max(128, 32*runtime.GOMAXPROCS(0)))
	var readErr error
	go func() {
		defer close(queue)
		readErr = f.feed(ctx, cmd, queue, job, note)
	}()
	defer func() {
		cancel()
		for range queue { // until the reader has ended
		}
	}()
	var total int64
	for _, s := range f.sources {
		total += s.size
	}
	bar := resultsBar(cmd, f.out.path)
	defer bar(1, 1)
	for first := range queue {
		batch := []textInput{first}
		for waiting := len(queue); waiting > 0 && !job.generates; waiting-- {
			batch = append(batch, <-queue)
		}
		if err := use(batch); err != nil {
			return err
		}
		if total > 0 {
			bar(int(min(99, 100*batch[len(batch)-1].read/total)), 100)
		}
	}
	return readErr
}

// feed puts the texts of all the sources in the queue, until there is an error.
func (f *textsFlags) feed(ctx context.Context, cmd *cobra.Command, queue chan<- textInput, job textJob, note func(string)) (err error) {
	index, before := 0, int64(0)
	put := func(t texts.Text, read int64) error {
		if err := job.accept(t); err != nil {
			return fmt.Errorf("%s: %w", t.Place, err)
		}
		select {
		case queue <- textInput{t, index, before + read}:
			index++
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for i, s := range f.sources {
		if s.isText {
			err = put(texts.Text{Parts: []string{s.arg}, Place: fmt.Sprint("input ", i+1)}, s.size)
		} else {
			err = f.in.read(ctx, cmd.InOrStdin(), s, note, put)
		}
		if err != nil {
			return err
		}
		before += s.size
	}
	return nil
}
