package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/tenon/tenon/serve/internal/openai"
	"github.com/tenon/tenon/serve/internal/wire"
	"github.com/tenon/tenon/text/generate"
)

const (
	// promptTokensPerStep is about how many tokens of a prompt take as long as one of an answer. It only predicts waits.
	promptTokensPerStep = 16
	// answerTokenBytes is the memory that a token, or one of its alternatives, takes until a whole answer has been sent.
	answerTokenBytes = 1 << 10
	// longestToken is more bytes than any tokenizer's tokens have on average. A longer prompt is refused untokenized.
	longestToken = 256
)

// generation is one completion in progress.
type generation struct {
	*exchange
	generator *generate.Generator
	request   *openai.Completion
	prompt    []int64
	settings  generate.Settings
	answer    *openai.Answer
}

// respond streams the answer, or else returns it.
func (g *generation) respond(ctx context.Context) (wire.Body, error) {
	if err := g.prepare(ctx); err != nil {
		return wire.Body{}, err
	}
	g.answer = openai.NewAnswer(g.endpoint.Name, g.request, len(g.prompt), g.generator.TokenBytes)
	if g.request.Stream {
		return wire.Body{}, g.stream(ctx)
	}
	err := g.run(ctx, func() error { return g.hold.Add(answerTokenBytes * int64(1+g.settings.TopLogProbs)) })
	if err != nil {
		return wire.Body{}, err
	}
	return g.answer.Whole(), nil
}

func (g *generation) prepare(ctx context.Context) (err error) {
	if err := g.endpoint.tokens.Check(0); err != nil {
		return err
	}
	size := 0
	if g.request.Text != nil {
		size = len(*g.request.Text)
	}
	for _, m := range g.request.Messages {
		size += len(m.Content)
	}
	if most := g.generator.ContextLength(); most > 0 && size/longestToken > most {
		return refuse(http.StatusBadRequest, "the prompt has %d bytes, but the model's context holds %d tokens with the answer", size, most)
	}
	// A sampler has a score and a candidate for each token of the vocabulary, beside the logits.
	const samplerBytes = 32
	if err := g.hold.Add(tokenizerBytes*int64(size) + samplerBytes*int64(g.generator.Tokenizer().VocabSize())); err != nil {
		return err
	}
	switch {
	case g.request.Text != nil:
		g.prompt, err = g.generator.Encode(*g.request.Text)
	case g.request.Messages != nil:
		g.prompt, err = g.generator.EncodeChat(ctx, g.request.Messages, g.request.Variables)
	default:
		g.prompt = g.request.IDs
	}
	if err == nil {
		g.settings, err = g.request.Settings(g.generator.Defaults())
	}
	if err == nil {
		err = g.generator.Check(g.prompt, g.settings)
	}
	if err != nil && ctx.Err() == nil {
		return refusal{http.StatusBadRequest, err}
	}
	return ctx.Err()
}

// run adds each token to the answer, and then calls emit. A token is computed under a permit, and sent without one, so
// answers take turns and a slow client holds up nobody. Only the first token can be shed.
func (g *generation) run(ctx context.Context, emit func() error) (err error) {
	e := g.endpoint
	wait := e.beginWait(ctx)
	permit, err := e.runs.Enter(ctx, 1+len(g.prompt)/promptTokensPerStep)
	wait.end(err)
	if err != nil {
		return err
	}
	defer func() { permit.Done(0) }()
	ctx, run := e.beginRun(ctx, 1)
	defer func() { run.end(err) }()
	start := time.Now()
	computed := len(g.prompt)
	for token, err := range g.generator.Stream(ctx, g.prompt, g.settings) {
		e.ran(start, 1, err)
		if errors.Is(err, generate.ErrNoToken) {
			return refusal{http.StatusUnprocessableEntity, err}
		}
		if err != nil {
			return err
		}
		permit.Done(1 + max(0, computed-token.CachedTokens)/promptTokensPerStep)
		permit, computed = nil, 0
		g.answer.Add(token)
		if err := emit(); err != nil || token.Finish != "" {
			return err
		}
		permit, err = e.tokens.Rejoin(ctx, 1)
		if err != nil {
			return err
		}
		start = time.Now()
	}
	return nil
}

// stream sends server-sent events. The status waits for the first token, so that a refusal can still have its own.
func (g *generation) stream(ctx context.Context) error {
	control := http.NewResponseController(g.w)
	s := &sender{exchange: g.exchange, header: http.Header{"Content-Type": {"text/event-stream"}, "Cache-Control": {"no-cache"}}}
	event := func(data []byte) error {
		// Each event has a deadline of its own, since the time between them is the server's and not the client's.
		s.transfer = g.newTransfer(g.r, control.SetWriteDeadline)
		defer s.transfer.finish()
		if err := s.write(fmt.Appendf(nil, "data: %s\n\n", data)); err != nil {
			return err
		}
		if err := control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
			return refusal{statusClientLeft, err}
		}
		_ = control.SetWriteDeadline(time.Time{}) // not every writer has deadlines
		return nil
	}
	err := g.run(ctx, func() error { return event(g.answer.Chunk()) })
	if err == nil && g.request.IncludeUsage {
		err = event(g.answer.UsageChunk())
	}
	if err == nil {
		err = event([]byte("[DONE]"))
	}
	if err == nil || !s.begun {
		return err
	}
	report, _ := json.Marshal(object{"error": openai.Error(statusOf(err), err.Error())}) // a string can always be encoded
	_ = event(report)                                                                    // if it fails, there is nobody to tell
	return cutShort{err}
}
