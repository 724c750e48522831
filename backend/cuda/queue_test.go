package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/tensor"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 16)}).Read(data) // it never fails
	return data
}

func TestCopiesOfAnySizePassThroughPinnedMemory(t *testing.T) {
	r := openRig(t)
	q := r.Borrow()
	defer q.Return()
	// All are in flight at once, so that the pinned memory fills, grows and is reused.
	sizes := []int{1, 255, chunkSize, 3, chunkSize + 1, 5*chunkSize - 7, 100, mostStaging + 2*chunkSize + 9, 3 * chunkSize, 77}
	var spans []backend.Span
	var got [][]byte
	for _, size := range sizes {
		span, data := r.NewBuffer(size+3).Span().Part(3, size), noise(size)
		must(t, q.Write(span, data))
		clear(data)
		spans = append(spans, span)
	}
	for _, span := range spans {
		got = append(got, make([]byte, span.Size))
		must(t, q.StartRead(got[len(got)-1], span))
	}
	must(t, q.Sync())
	for i, size := range sizes {
		if !bytes.Equal(got[i], noise(size)) {
			t.Errorf("copy %d, of %d bytes, comes back changed", i, size)
		}
	}
}

// A kernel on one queue ends only when another has written its flag.
func TestQueuesOverlap(t *testing.T) {
	r := openRig(t)
	first, second := r.Borrow(), r.Borrow()
	flag, seen := r.upload(0), r.upload(0)
	work := r.affine(flag, seen, 0, 0)
	work.Task.(*gpu.Task).Function = r.load("await")
	// Pinning memory may wait for the whole device, so it is done first.
	must(t, errors.Join(second.Write(flag, make([]byte, 4)), second.Sync()))
	must(t, errors.Join(first.Launch(work), second.Write(flag, tensor.Vector[uint32](7).Bytes()), second.Sync(), first.Sync()))
	r.want(seen, 7)
}

func TestManyCallersGetTheirOwnResults(t *testing.T) {
	r := openRig(t)
	shared := r.upload(1, 2, 3)
	var group sync.WaitGroup
	for caller := range uint32(40) {
		group.Go(func() {
			y := r.NewBuffer(12).Span()
			defer y.Buffer.Free()
			recording, err := r.Record([]backend.Work{r.affine(shared, y, 2, 0), r.affine(shared, y, 1, caller)}, backend.ByDependencies)
			defer recording.Free()
			for run := uint32(0); run < 50 && err == nil; run++ {
				q, got := r.Borrow(), tensor.New(tensor.Uint32, 3)
				err = errors.Join(q.Write(y, tensor.Vector(run, run, run).Bytes()), q.Replay(recording), q.Read(got.Bytes(), y))
				q.Return()
				if base := 2*run + caller; err == nil && !got.Equal(tensor.Vector(base+2, base+4, base+6)) {
					err = fmt.Errorf("caller %d, run %d: got %v", caller, run, got.Floats())
				}
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestAnUpdatedGraphEqualsLaunching(t *testing.T) {
	r, random := openRig(t), rand.New(rand.NewPCG(3, 4))
	want := []uint32{1, 2, 3, 4, 5, 6, 7, 8}
	all, q, series := r.upload(want...), r.Borrow(), r.NewSeries()
	defer series.Free()
	work, picks := make([]backend.Work, 30), make([][]int, 30)
	pick := func(i int) {
		picks[i] = random.Perm(len(want))
		work[i] = r.affine(all.Part(4*picks[i][0], 4), all.Part(4*picks[i][1], 4), 3, uint32(picks[i][2]))
		work[i].Task.(*gpu.Task).Groups = 1 + picks[i][3]
	}
	for i := range work {
		pick(i)
	}
	for range 20 {
		for range 5 {
			pick(random.IntN(len(work)))
		}
		must(t, q.LaunchAll(series, work))
		for _, p := range picks {
			want[p[1]] = want[p[1]]*3 + want[p[0]] + uint32(p[2])
		}
	}
	must(t, q.Sync())
	r.want(all, want...)
}

func TestAReplayedRunAllocatesNothing(t *testing.T) {
	skipIfRacing(t)
	r := openRig(t)
	y, host := r.upload(1), make([]byte, 4)
	work := r.affine(y, y, 1, 1)
	recording, err := r.Record([]backend.Work{work}, backend.InOrder)
	must(t, err)
	allocations := testing.AllocsPerRun(100, func() {
		q := r.Borrow()
		must(t, errors.Join(q.Write(y, host), q.Replay(recording), q.Launch(work), q.Read(host, y)))
		q.Return()
	})
	if allocations > 0 {
		t.Errorf("a run makes %v allocations", allocations)
	}
}

// A fault breaks the context for the whole process, so the test runs in another.
func TestABrokenContextIsNoticed(t *testing.T) {
	device := needDriver(t)
	if !inChild(t) {
		return
	}
	r := newRig(t, device)
	y := r.upload(1)
	work := r.affine(y, y, 1, 1)
	work.Writes = []backend.Span{{}}
	must(t, errors.Join(r.Err(), r.Launch(work)))
	first := r.Sync()
	wantError(t, first, "CUDA_ERROR_ILLEGAL_ADDRESS")
	_, loadErr := r.driver.function("another", "affine", testImage)
	uses := map[string]error{"waiting": first, "Err": r.Err(), "reading": r.Read(make([]byte, 4), y), "loading": loadErr}
	_, uses["opening again"] = Open(Options{Device: device})
	uses["closing"] = r.Close()
	for use, err := range uses {
		if !errors.Is(err, backend.ErrDeviceLost) {
			t.Errorf("%s: got %v, want a lost device", use, err)
		}
	}
}

func BenchmarkCopies(b *testing.B) {
	needGPU(b)
	r := openRig(b)
	for _, size := range []int{4 << 10, 3 * 224 * 224 * 4, 4 << 20, 32 * 3 * 224 * 224 * 4, 256 << 20} {
		span, host := r.NewBuffer(size).Span(), noise(size)
		for _, way := range []struct {
			name string
			copy func() error
		}{
			{"write", func() error { return r.Write(span, host) }},
			{"read", func() error { return r.Read(host, span) }},
		} {
			b.Run(fmt.Sprint(way.name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(size))
				must(b, way.copy())
				for b.Loop() {
					must(b, way.copy())
				}
			})
		}
	}
	// The bus's own rate, from memory that is pinned already.
	b.Run("pinned", func(b *testing.B) {
		const size = 32 << 20
		span, d := r.NewBuffer(size).Span(), r.driver
		must(b, errors.Join(r.Write(span.Part(0, 1), []byte{0}), d.makeRoom(size)))
		b.SetBytes(size)
		for b.Loop() {
			must(b, d.do("writing", func() error { return d.api.Write(address(span), d.staging.memory, d.stream) }))
			must(b, d.Sync())
		}
	})
}

// BenchmarkLaunches starts a chain of tiny kernels and waits for it. The host's time is that before the wait.
func BenchmarkLaunches(b *testing.B) {
	needGPU(b)
	r := openRig(b)
	y, q := r.upload(1), r.Borrow()
	for _, count := range []int{1, 400} {
		var lists [2][]backend.Work // they differ in every fourth piece
		for i := range count {
			work := r.affine(y, y, 1, 1)
			lists[0] = append(lists[0], work)
			if i%4 == 3 {
				work = r.affine(y, y, 1, 2)
			}
			lists[1] = append(lists[1], work)
		}
		recording, err := r.Record(lists[0], backend.ByDependencies)
		must(b, err)
		series, turn := r.NewSeries(), 0
		for _, way := range []struct {
			name  string
			start func() error
		}{
			{"launched", func() (err error) {
				for i := 0; i < count && err == nil; i++ {
					err = q.Launch(lists[0][i])
				}
				return err
			}},
			{"replayed", func() error { return q.Replay(recording) }},
			{"updated", func() error { turn++; return q.LaunchAll(series, lists[turn%2]) }},
		} {
			b.Run(fmt.Sprint(way.name, "/", count), func(b *testing.B) {
				var host time.Duration
				for b.Loop() {
					start := time.Now()
					err := way.start()
					host += time.Since(start)
					must(b, errors.Join(err, q.Sync()))
				}
				b.ReportMetric(float64(host)/float64(b.N), "host-ns/op")
			})
		}
	}
}
