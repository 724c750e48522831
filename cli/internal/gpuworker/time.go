package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/profile"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/pool/clock"
)

// request asks for a turn.
type request struct {
	// Steps are folders of numbered inputs. Of several, the first is a prompt, which is not timed, and all go through one State.
	Steps    []string
	Feedback map[string]string // the first request's holds
	Seconds  float64           // the least that the turn lasts
	Callers  int
	Output   string // a file for the last step's first output
	Profile  bool
}

type reply struct {
	Seconds float64 // for each run
	Profile string
}

// session is an open model, with the inputs of the latest request.
type session struct {
	model  *tenon.Model
	key    string
	steps  []tenon.Values
	outs   []tenon.Values // for each caller
	state  *tenon.State
	events []tenon.Event // of the latest run, if the model is observed
}

func answer(ctx context.Context, path string, options []tenon.Option) error {
	var timed, observed session
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var q request
		if err := in.Decode(&q); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		s, serve, own := &timed, timed.time, append(options, tenon.Feedback(q.Feedback))
		if q.Profile {
			s, serve = &observed, observed.profile
			own = append(own, tenon.Observe(func(e tenon.Event) { observed.events = append(observed.events, e) }))
		}
		if err := s.prepare(path, q, own); err != nil {
			return err
		}
		r, err := serve(ctx, q)
		if err != nil {
			return err
		}
		if err := out.Encode(r); err != nil {
			return err
		}
	}
}

func (s *session) prepare(path string, q request, options []tenon.Option) (err error) {
	if s.model == nil {
		s.model, err = tenon.Open(path, options...)
		if err != nil {
			return err
		}
	}
	key := fmt.Sprint(q.Steps, q.Callers)
	if key == s.key {
		return nil
	}
	s.key, s.steps, s.outs = key, make([]tenon.Values, len(q.Steps)), nil
	fedBack := slices.Collect(maps.Values(s.model.Feedback()))
	ports := slices.DeleteFunc(slices.Clone(s.model.Inputs()), func(p tenon.Port) bool { return slices.Contains(fedBack, p.Name) })
	for i, folder := range q.Steps {
		s.steps[i], err = codec.ReadNumbered(folder, "input", ports)
		if err != nil {
			return err
		}
	}
	for range max(q.Callers, 1) {
		s.outs = append(s.outs, tenon.Values{})
	}
	if len(q.Steps) > 1 && s.state == nil {
		s.state = s.model.NewState()
	}
	return nil
}

// pass goes through the steps once, and returns how many it timed and how long those took.
func (s *session) pass(ctx context.Context, out tenon.Values) (runs int, elapsed time.Duration, err error) {
	run, steps := s.model.RunInto, s.steps
	if s.state != nil {
		s.state.Reset()
		if err := s.state.RunInto(ctx, steps[0], out); err != nil {
			return 0, 0, err
		}
		run, steps = s.state.RunInto, steps[1:]
	}
	start := clock.Now()
	for _, in := range steps {
		if s.events != nil { // only an observed model has any, and it has one caller
			s.events = s.events[:0]
		}
		if err := run(ctx, in, out); err != nil {
			return 0, 0, err
		}
	}
	return len(steps), clock.Since(start), nil
}

func (s *session) time(ctx context.Context, q request) (reply, error) {
	var group sync.WaitGroup
	rates, errs, start := make([]float64, len(s.outs)), make([]error, len(s.outs)), clock.Now()
	for caller, out := range s.outs {
		group.Go(func() {
			var count int
			var total time.Duration
			for errs[caller] == nil && (count == 0 || clock.Since(start).Seconds() < q.Seconds) {
				runs, elapsed, err := s.pass(ctx, out)
				count, total, errs[caller] = count+runs, total+elapsed, err
			}
			rates[caller] = float64(count) / total.Seconds()
		})
	}
	group.Wait()
	err := errors.Join(errs...)
	if name := s.model.Outputs()[0].Name; err == nil && q.Output != "" {
		err = codec.Write(q.Output, name, s.outs[0][name])
	}
	var rate float64
	for _, own := range rates {
		rate += own
	}
	return reply{Seconds: 1 / rate}, err
}

// profile gives each step's least time, with a wait for the device after each.
func (s *session) profile(ctx context.Context, _ request) (reply, error) {
	var steps []profile.Row
	for range 3 {
		if _, _, err := s.pass(ctx, s.outs[0]); err != nil {
			return reply{}, err
		}
		steps = profile.Least(steps, profile.Steps(s.events))
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(r profile.Row, rest string) {
		seconds := max(r.Duration, 1).Seconds()
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.1f\t%.0f\t%.0f\t%s\n",
			r.Backend, r.Operator, r.Kernel, r.Calls, seconds*1e6, r.Operations/seconds/1e9, float64(r.Bytes)/seconds/1e9, rest)
	}
	fmt.Fprintln(table, "backend\toperator\tkernel\tcalls\tµs\tGFLOP/s\tGB/s\t")
	row(profile.Total(steps), "in all")
	for _, r := range profile.Slowest(profile.ByOperator(steps)) {
		row(r, "")
	}
	fmt.Fprintln(table)
	for _, r := range steps {
		row(r, fmt.Sprintf("%s > %s  %s", profile.Types(r.In[:min(len(r.In), 2)]), profile.Types(r.Out[:min(len(r.Out), 1)]), r.Node))
	}
	err := table.Flush()
	return reply{Profile: text.String()}, err
}
