//go:build linux && !norunner

package tenonbeam_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/textio"
	fnpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/fnexecution_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/onnx/onnxtest"
	"github.com/tenon/tenon/tenonbeam"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/text/embed"
	"github.com/tenon/tenon/text/texttest"
)

const (
	asJobService = "TENON_BEAM_JOB_SERVICE"
	jobPort      = 8073 // nothing else is in the namespace
	shards       = 6
	shardRows    = 1000
	fatalRow     = 2*shardRows + 500 // in the middle of a bundle, and of a batch
)

func init() {
	if os.Getenv(asJobService) != "" {
		if _, err := prism.CreateJobServer(context.Background(), prism.Options{Port: jobPort}); err != nil {
			log.Fatal(err)
		}
		select {}
	}
	for _, f := range []any{numberedRow, numberedText, scoreLine, vectorLine} {
		beam.RegisterFunction(f)
	}
	beam.RegisterDoFn(reflect.TypeFor[witnessFn]())
}

func numberedRow(id int) (int, tenon.Values) {
	return id, tenon.Values{"x": tensor.Of([]float32{float32(id), 7}, 1, 2)}
}

func numberedText(id int) (int, string) { return id, []string{"cat", "dog", "Cats sit"}[id%3] }

func scoreLine(id int, out tenon.Values) (int, string, error) {
	y, err := tensor.Data[float32](out["y"])
	return id, fmt.Sprint(id, " ", y), err
}

func vectorLine(id int, r embed.Result) (int, string) {
	return id, fmt.Sprintf("%d %.2f", id, r.Vector)
}

// witnessFn notes each result in a file of its process, and kills the first process that reaches the fatal row.
type witnessFn struct{ Folder string }

func (f *witnessFn) ProcessElement(id int, line string) (string, error) {
	notes, err := os.OpenFile(filepath.Join(f.Folder, fmt.Sprint("seen-", os.Getpid())), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintln(notes, id)
	if id == fatalRow && os.Mkdir(filepath.Join(f.Folder, "killed"), 0o777) == nil {
		err = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return line, errors.Join(err, notes.Close())
}

// start runs this program as another process, until the test ends.
func start(t *testing.T, env string, args ...string) error {
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), env)
	cmd.Stderr = os.Stderr
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Start()
}

// workerPool starts worker processes when the job service asks for a worker.
type workerPool struct {
	fnpb.UnimplementedBeamFnExternalWorkerPoolServer
	t         *testing.T
	processes int // more than one get a dispatcher
}

func (p *workerPool) StartWorker(_ context.Context, asked *fnpb.StartWorkerRequest) (*fnpb.StartWorkerResponse, error) {
	addresses := []string{asked.GetControlEndpoint().GetUrl()}
	if p.processes > 1 {
		d, err := dispatch(p.t, asked)
		if err != nil {
			return nil, err
		}
		addresses = nil
		for range p.processes {
			addresses = append(addresses, d.addLink(p.t))
		}
	}
	for _, address := range addresses {
		err := start(p.t, "GOMAXPROCS=2", "--worker", "--id="+asked.GetWorkerId(), "--control_endpoint="+address, "--logging_endpoint="+asked.GetLoggingEndpoint().GetUrl())
		if err != nil {
			return nil, err
		}
	}
	return new(fnpb.StartWorkerResponse), nil
}

// useCluster starts a job service, and sends the test's pipelines to it.
func useCluster(t *testing.T, processes int) {
	needNamespace(t)
	if err := start(t, asJobService+"=1"); err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	fnpb.RegisterBeamFnExternalWorkerPoolServer(server, &workerPool{t: t, processes: processes})
	for option, value := range map[*string]string{
		jobopts.Endpoint:          fmt.Sprint("127.0.0.1:", jobPort),
		jobopts.EnvironmentType:   "external",
		jobopts.EnvironmentConfig: serve(t, server),
		jobopts.WorkerBinary:      os.DevNull, // the pool has it
	} {
		old := *option
		*option = value
		t.Cleanup(func() { *option = old })
	}
}

// job returns a pipeline that scores or embeds numbered rows into the folder's file "out", and the lines that belong there.
func job(t *testing.T, folder string, embeds bool) (*beam.Pipeline, []string) {
	b := onnxtest.New(21)
	b.Output("y", b.Op("MatMul", nil, b.Input("x", tensor.Float32, "batch", 2), b.Constant(tensor.Vector[float32](10, 1))))
	models := texttest.Embedder().With("sum.onnx", string(b.Bytes())).Write(t, t.TempDir())

	p, s := beam.NewPipelineWithRoot()
	var want []string
	var lines []beam.PCollection
	for shard := range shards { // Prism makes one bundle of each
		var ids []int
		for id := shard * shardRows; id < (shard+1)*shardRows; id++ {
			ids = append(ids, id)
			if embeds {
				want = append(want, fmt.Sprint(id, " ", []string{"[1.00 0.00]", "[0.00 1.00]", "[0.60 0.80]"}[id%3]))
			} else {
				want = append(want, fmt.Sprintf("%d [%d]", id, 10*id+7))
			}
		}
		results := beam.CreateList(s, ids)
		if embeds {
			results, _ = tenonbeam.Embed(s, tenonbeam.EmbedConfig{Path: models}, beam.Reshuffle(s, beam.ParDo(s, numberedText, results)))
			results = beam.ParDo(s, vectorLine, results)
		} else {
			results, _ = tenonbeam.Score(s, tenonbeam.Config{Path: filepath.Join(models, "sum.onnx")}, beam.Reshuffle(s, beam.ParDo(s, numberedRow, results)))
			results = beam.ParDo(s, scoreLine, results)
		}
		lines = append(lines, beam.ParDo(s, &witnessFn{folder}, results))
	}
	textio.Write(s, filepath.Join(folder, "out"), beam.Flatten(s, lines...))
	slices.Sort(want)
	return p, want
}

func sortedLines(t *testing.T, name string) []string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(string(data)), "\n"))
}

func TestEachRowComesOutOnceThoughAWorkerIsKilled(t *testing.T) {
	for name, embeds := range map[string]bool{"Score": false, "Embed": true} {
		t.Run(name, func(t *testing.T) {
			useCluster(t, 3)
			folder := t.TempDir()
			p, want := job(t, folder, embeds)
			if _, err := beam.Run(t.Context(), "universal", p); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, sortedLines(t, filepath.Join(folder, "out"))); diff != "" {
				t.Error(diff)
			}
			notes, _ := filepath.Glob(filepath.Join(folder, "seen-*")) // the pattern is valid
			var counts []int
			lost := -len(want)
			for _, name := range notes {
				count := len(sortedLines(t, name))
				counts = append(counts, count)
				lost += count
			}
			t.Logf("the processes computed %v rows, of which %d were lost with one of them", counts, lost)
			if len(counts) < 2 || lost <= 0 {
				t.Error("want two processes or more, and rows that were computed again")
			}
		})
	}
}

// Prism alone has one worker, and tries no bundle again.
func TestPrismFailsTheJobWhenItsWorkerIsKilled(t *testing.T) {
	useCluster(t, 1)
	folder := t.TempDir()
	p, _ := job(t, folder, false)
	if _, err := beam.Run(t.Context(), "universal", p); err == nil {
		t.Error("the job ends well without its worker")
	}
	if _, err := os.Stat(filepath.Join(folder, "killed")); err != nil {
		t.Errorf("no worker was killed: %v", err)
	}
	if _, err := os.Stat(filepath.Join(folder, "out")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the job has left results: %v", err)
	}
}
