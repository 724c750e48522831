package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/texttest"
)

var soakLength = flag.Duration("soak", 2*time.Second, "how long TestSoak runs")

// soak is a server and the clients of it, each of which checks every answer.
type soak struct {
	*fixture
	root      string
	grpc      *rpcClient
	web       *http.Transport
	sequences atomic.Uint64
}

// product gives y = k*x for float32[n 640], by weights that are large enough to lie outside the Go heap.
func product(k float32) []byte {
	weights := make([]float32, soakWidth*soakWidth)
	for i := range soakWidth {
		weights[i*soakWidth+i] = k
	}
	b := onnxtest.New(21)
	b.Output("y", b.Op("MatMul", nil, b.Input("x", tensor.Float32, "n", soakWidth), b.Constant(tensor.Of(weights, soakWidth, soakWidth))))
	return b.Bytes()
}

const soakWidth = 640

// TestSoak has embeddings, generation, tensors, sequences, reloads and cancellations at once. Memory is measured between
// rounds, with no request in hand. Run it for longer with: go test ./serve -run Soak -v -soak 10m -timeout 20m
func TestSoak(t *testing.T) {
	const rounds = 10
	s := &soak{root: t.TempDir(), web: new(http.Transport)}
	s.replace(t)
	sum := summing
	sum.Name, sum.SequenceIdle, sum.MaxSequences = "sum", 10*time.Minute, 1<<20
	server, err := New(Config{Logger: quiet, MaxWait: time.Hour, Timeout: time.Hour, ModelControl: true, APIKeyFile: keyFile(t), TracerProvider: sdk.NewTracerProvider()},
		Model{Path: s.root, MaxBatch: 16, Poll: 20 * time.Millisecond}, sum.with(summer(1)),
		Model{Name: "e"}.from(texttest.Embedder()), Model{Name: "g"}.from(texttest.Generator()),
		Model{Name: "e-steady"}.from(texttest.Embedder()), Model{Name: "g-steady"}.from(texttest.Generator()))
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	s.fixture = &fixture{Server: server, t: t}
	s.grpc = s.dial()
	t.Cleanup(s.web.CloseIdleConnections)
	kinds := []*soakKind{
		{name: "embeddings", try: s.embeddings}, {name: "generation", try: s.generation}, {name: "generation again", try: s.generation},
		{name: "tensors by HTTP", try: s.tensorsByHTTP}, {name: "tensors by gRPC", try: s.tensorsByGRPC},
		{name: "sequences on streams", try: s.sequence}, {name: "reloads", try: s.reload, pause: 50 * time.Millisecond},
	}
	var samples []memorySample
	for range rounds {
		var clients sync.WaitGroup
		end := time.Now().Add(*soakLength / rounds)
		for _, kind := range kinds {
			clients.Go(func() { kind.run(t, end) })
		}
		clients.Wait()
		if t.Failed() {
			return
		}
		eventually(t, "the requests to end", func() bool { return s.memory.Held() == 0 })
		samples = append(samples, s.sample())
		t.Logf("%+v", samples[len(samples)-1])
	}
	for _, kind := range kinds {
		t.Logf("%s: %d right, %d cancelled", kind.name, kind.right, kind.cancelled)
	}
	expectFlat(t, samples)
}

type soakKind struct {
	name string
	// try returns what it got, and the answers that are right.
	try              func(context.Context) (got string, right []string)
	pause            time.Duration
	right, cancelled int
}

// run gives up on a quarter of its requests, at any moment. Such a one may go unanswered. So may one that meets a pause of
// the process, after which the server closes the connections whose header is overdue.
func (k *soakKind) run(t *testing.T, end time.Time) {
	var began, beganBefore time.Time
	for first := true; first || time.Now().Before(end) && !t.Failed(); first = false {
		beganBefore, began = began, time.Now()
		patience := time.Hour
		if !first && rand.N(4) == 0 {
			patience = rand.N(2 * time.Millisecond)
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		got, right := k.try(ctx)
		switch unanswered := strings.HasPrefix(got, broken); {
		case slices.Contains(right, got):
			k.right++
		case unanswered && ctx.Err() != nil:
			k.cancelled++
		case unanswered && time.Since(cmp.Or(beganBefore, began)) > headerTimeout:
			t.Logf("%s, across a pause of %v: %s", k.name, time.Since(cmp.Or(beganBefore, began)), got)
		default:
			t.Errorf("%s: got %.300s, want one of %.300q", k.name, got, right)
		}
		cancel()
		time.Sleep(k.pause + time.Millisecond)
	}
}

// broken starts the text of an answer that did not arrive whole.
const broken = "no answer: "

func (s *soak) fetch(ctx context.Context, path, body string) string {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.grpc.url+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+key)
	response, err := s.web.RoundTrip(r)
	if err != nil {
		return broken + err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return broken + err.Error()
	}
	return string(text)
}

// pick joins what a pattern's group matches, or returns all of a text that has no match.
func pick(text string, pattern *regexp.Regexp) (picked string) {
	matches := pattern.FindAllStringSubmatch(text, -1)
	if matches == nil {
		return text
	}
	for _, match := range matches {
		picked += match[1]
	}
	return picked
}

var embeddingPattern, textPattern, dataPattern = regexp.MustCompile(`"embedding":(\[.*?\])`), regexp.MustCompile(`"text":"(.*?)"`), regexp.MustCompile(`"data":(\[.*?\])`)

// either returns a model or its twin, which is never reloaded: a reload would free what a model leaks.
func either(model string) string { return model + []string{"", "-steady"}[rand.N(2)] }

func (s *soak) embeddings(ctx context.Context) (string, []string) {
	known := [][2]string{{"cat", "[1,0]"}, {"dog dog sit", "[0,1]"}, {"Cats sit", "[0.6,0.8]"}}
	texts, want := make([]string, 1+rand.N(1<<rand.N(9))), ""
	for i := range texts {
		pair := known[rand.N(len(known))]
		texts[i] = pair[0]
		want += pair[1]
	}
	body, _ := json.Marshal(object{"model": either("e"), "input": texts})
	return pick(s.fetch(ctx, "/v1/embeddings", string(body)), embeddingPattern), []string{want}
}

func (s *soak) generation(ctx context.Context) (string, []string) {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	last := rand.N(len(letters) - 1)
	prompt := strings.Repeat("-", rand.N(100)) + letters[rand.N(last+1):last+1]
	body, _ := json.Marshal(object{"model": either("g"), "prompt": prompt, "max_tokens": 30, "stream": rand.N(2) == 0})
	return pick(s.fetch(ctx, "/v1/completions", string(body)), textPattern), []string{letters[last+1:]}
}

// products returns rows, and what each of the two files that take turns makes of them.
func products() (x *tensor.Tensor, right []string) {
	data := make([]float32, (1+rand.N(8))*soakWidth)
	doubled, tripled := make([]int, len(data)), make([]int, len(data))
	for i := range data {
		n := 1 + rand.N(1000)
		data[i], doubled[i], tripled[i] = float32(n), 2*n, 3*n
	}
	return tensor.Of(data, len(data)/soakWidth, soakWidth), []string{fmt.Sprint(doubled), fmt.Sprint(tripled)}
}

func (s *soak) tensorsByHTTP(ctx context.Context) (string, []string) {
	x, right := products()
	in := givenX(x)
	in[0].Binary = false
	return strings.ReplaceAll(pick(s.fetch(ctx, "/v2/models/m/infer", string(bodyOf(in))), dataPattern), ",", " "), right
}

// callFor returns a call's messages as text.
func (s *soak) callFor(ctx context.Context, method string, body []byte, text func([]byte) string) (got string) {
	r := s.grpc.call(ctx, method, body, "Authorization", "Bearer "+key)
	if r.code < 0 {
		return broken + r.text
	}
	for _, m := range r.messages {
		got += text(m)
	}
	return got + r.text
}

func (s *soak) tensorsByGRPC(ctx context.Context) (string, []string) {
	x, right := products()
	return s.callFor(ctx, inferMethod, inference("m", givenX(x)), outputY), right
}

func (s *soak) sequence(ctx context.Context) (string, []string) {
	id, steps, total := s.sequences.Add(1), 2+rand.N(10), int64(0)
	var body []byte
	var want string
	for i := range steps {
		x := rand.N[int64](4)
		flags := map[int][]string{0: {"start"}, steps - 1: {"end"}}[i]
		body = append(body, inference("sum", givenX(tensor.Of([]int64{x}, 1, 1)), inSequence(id, flags...))...)
		total += x
		want += fmt.Sprint([]int64{total})
	}
	got := s.callFor(ctx, streamMethod, body, streamed)
	if strings.HasPrefix(got, broken) { // the sequence would otherwise stay until it is idle
		last := inference("sum", givenX(tensor.New(tensor.Int64, 1, 1)), inSequence(id, "start", "end"))
		s.callFor(s.t.Context(), inferMethod, last, outputY)
	}
	return got, []string{want}
}

// replace renames a new file for model m into place.
func (s *soak) replace(t *testing.T) {
	hidden := filepath.Join(s.root, ".next")
	if err := os.WriteFile(hidden, product(float32(2+rand.N(2))), 0o666); err != nil {
		t.Error(err)
	}
	_ = os.Rename(hidden, filepath.Join(s.root, "m.onnx")) // Windows refuses while a poll reads the file
}

// reload leaves a new file to the polls, or loads a model by name.
func (s *soak) reload(ctx context.Context) (string, []string) {
	if rand.N(3) == 0 {
		s.replace(s.t)
		return "", []string{""}
	}
	return s.fetch(ctx, "/v2/repository/models/"+[]string{"m", "e", "g", "sum"}[rand.N(4)]+"/load", ""), []string{"{}"}
}

// memorySample has kilobytes. Resident is 0 where there is no /proc.
type memorySample struct{ Heap, Models, Resident, Goroutines int }

func (s *soak) sample() memorySample {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	usage := s.modelMemory.Usage()
	status, _ := os.ReadFile("/proc/self/status")
	resident, _ := strconv.Atoi(pick(string(status), regexp.MustCompile(`VmRSS:\s*(\d+)`)))
	return memorySample{int(stats.HeapAlloc >> 10), int(usage.Weights+usage.Arenas+usage.States) >> 10, resident, runtime.NumGoroutine()}
}

// expectFlat compares the least of the last three rounds with the most of three early ones, since a leak never comes down.
func expectFlat(t *testing.T, samples []memorySample) {
	check := func(name string, slack int, of func(memorySample) int) {
		var values []int
		for _, sample := range samples {
			values = append(values, of(sample))
		}
		if slices.Min(values[len(values)-3:]) > slices.Max(values[1:4])+slack {
			t.Errorf("%s grows by more than %d: %v", name, slack, values)
		}
	}
	check("the heap", 2<<10, func(s memorySample) int { return s.Heap })
	check("the models' memory", 4<<10, func(s memorySample) int { return s.Models })
	check("the number of goroutines", 16, func(s memorySample) int { return s.Goroutines })
	if *soakLength >= time.Minute { // before that, the runtime is still returning the pages of other tests, or touching new ones
		check("the resident memory", 16<<10, func(s memorySample) int { return s.Resident })
	}
}
