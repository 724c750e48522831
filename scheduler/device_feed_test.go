package scheduler_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/graph"
	"github.com/tenon/tenon/internal/simdevice"
	"github.com/tenon/tenon/internal/testkit"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/tensor"
)

const rowWidth = 4096

// conversation is a state with a cache, to which each step adds rows, and a running sum of picks from a table.
type conversation struct {
	*scheduler.State
	t    *testing.T
	rows []float32
	sum  float32
}

func (r *rig) compileDecoder() *scheduler.Plan {
	return r.compileFeeding(map[string]string{"0": "0", "1": "1"})
}

func (r *rig) compileFeeding(feedback map[string]string) *scheduler.Plan {
	r.Feedback = feedback
	one := tensor.Fixed(1)
	return r.compile(func(b *graph.Builder) {
		cache := func(length string) *graph.Value {
			return b.Input(fmt.Sprint(len(b.Graph.Inputs)), operator.Tensor(tensor.Float32, one, one, tensor.Symbol(length), tensor.Fixed(rowWidth)))
		}
		past, sum, fresh := cache("past"), b.Input("1", operator.Tensor(tensor.Float32, one)), cache("new")
		position, pick := b.Input("3", operator.Tensor(tensor.Int64, one)), b.Input("4", operator.Tensor(tensor.Int64, one))
		length := func(v *graph.Value) *graph.Value {
			return b.Apply(operator.Gather{}, b.Apply(operator.Shape{}, v), b.IntVector(2))
		}
		b.Output(b.Apply(operator.WriteCache{}, past, b.Apply(operator.Relu{}, fresh), position, b.Apply(operator.Add{}, length(past), length(fresh))))
		b.Output(b.Apply(operator.Add{}, sum, b.Apply(operator.Gather{}, b.Constant(tensor.Vector[float32](1, 2)), pick)))
	})
}

func (c *conversation) try(count int, pick int64, in values) error {
	fresh := testkit.Random(uint64(len(c.rows)), 1, 1, count, rowWidth)
	in["2"], in["3"], in["4"] = fresh, tensor.Vector(int64(len(c.rows)/rowWidth)), tensor.Vector(pick)
	if err := c.Run(c.t.Context(), in, values{}); err != nil {
		return err
	}
	for _, x := range fresh.Floats() {
		c.rows = append(c.rows, float32(max(x, 0)))
	}
	c.sum += 1 + float32(pick)
	return nil
}

func (c *conversation) step(count int) {
	c.t.Helper()
	if err := c.try(count, 1, values{}); err != nil {
		c.t.Fatal(err)
	}
}

func (c *conversation) check() {
	c.t.Helper()
	got := c.Values()
	if cache, _ := got["0"].(*tensor.Tensor); cache == nil || !cache.Equal(tensor.Of(c.rows, 1, 1, len(c.rows)/rowWidth, rowWidth)) {
		c.t.Errorf("the cache, %v, is not the %d rows that were written", got["0"], len(c.rows)/rowWidth)
	}
	if sum, _ := got["1"].(*tensor.Tensor); sum == nil || !sum.Equal(tensor.Vector(c.sum)) {
		c.t.Errorf("the sum is not %v", c.sum)
	}
}

func TestATokenCopiesNoneOfTheCache(t *testing.T) {
	withAndWithoutStreams(t, 1<<26, func(t *testing.T, r *rig) {
		plan := r.compileDecoder()
		c := conversation{State: plan.NewState(), t: t}
		c.step(3)
		const tokens, row = 100, 4 * rowWidth
		moved, copied := r.driver.Moved, r.driver.Copied
		for range tokens {
			c.step(1)
		}
		// A row and two indices go up. The report of faults goes up as zeros, and comes back.
		if got, want := r.driver.Moved-moved, tokens*(row+8+8+2*16); got != want {
			t.Errorf("%d bytes have crossed, want %d\n%s", got, want, plan.Explain())
		}
		if got := r.driver.Copied - copied; got > 2*(3+tokens)*row {
			t.Errorf("%d bytes have been copied on the device, want only the doublings", got)
		}
		if text := plan.Explain(); !strings.Contains(text, "a run copies 3 values (16400 bytes) to it and 0 values (0 bytes) back") {
			t.Error(text)
		}
		c.check()
	})
}

func TestStatesOnADeviceKeepApartAndSurviveFailure(t *testing.T) {
	withAndWithoutStreams(t, 1<<26, func(t *testing.T, r *rig) {
		plan := r.compileDecoder()
		// Both meet the same dims in turn, so that the second would replay what was recorded for the first.
		all := []*conversation{{State: plan.NewState(), t: t}, {State: plan.NewState(), t: t, sum: 5}, {State: plan.NewState(), t: t}}
		for step, count := range []int{2, 1, 1, 30, 1} {
			for i, c := range all {
				in := values{}
				if i == 1 && step == 0 {
					in["1"] = tensor.Vector(c.sum)
				}
				if err := c.try(count, int64(i%2), in); err != nil {
					t.Fatal(err)
				}
			}
		}
		for _, c := range all {
			saved, rows, sum := c.Values(), len(c.rows), c.sum
			c.step(1)
			other := values{"0": tensor.New(tensor.Float32, 1, 1, rows/rowWidth+1, rowWidth), "1": tensor.Vector[float32](9)}
			if c.try(40, 7, values{}) == nil || c.try(1, 7, other) == nil {
				t.Fatal("a pick outside the table gave no error")
			}
			c.check()
			c.rows, c.sum = c.rows[:rows], sum
			if err := c.try(2, 0, saved); err != nil {
				t.Fatal(err)
			}
			c.step(1)
			c.check()
		}
		all[0].Reset()
		all[0].rows, all[0].sum = nil, 0
		all[0].step(1)
		plan.Close()
		if used, _ := r.device.Usage(); used != 0 {
			t.Errorf("a closed plan leaves %d bytes", used)
		}
		for _, c := range all {
			c.check()
		}
	})
}

func TestAStateWithNoRoomMovesToTheHost(t *testing.T) {
	for _, memory := range []int64{100 << 10, 400 << 10, 1 << 20} {
		withAndWithoutStreams(t, memory, func(t *testing.T, r *rig) {
			plan := r.compileDecoder()
			all := []*conversation{{State: plan.NewState(), t: t}, {State: plan.NewState(), t: t}}
			for step := range 140 {
				all[step%2].step(1)
			}
			all[0].check()
			all[1].check()
		})
	}
}

func TestAStatesMemoryIsGivenBack(t *testing.T) {
	r := newRigWith(t, 1<<26, true)
	plan := r.compileDecoder()
	use := func() *scheduler.State {
		c := conversation{State: plan.NewState(), t: t}
		c.step(1)
		return c.State
	}
	use().Close()
	idle, _ := r.device.Usage()
	state := use()
	if used, _ := r.device.Usage(); used <= idle {
		t.Fatalf("a state takes %d bytes", used-idle)
	}
	runtime.KeepAlive(state)
	for range 1000 {
		runtime.GC()
		if used, _ := r.device.Usage(); used == idle {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Error("a state that was collected keeps its memory")
}

func TestTheValuesOfALostDeviceAreAnError(t *testing.T) {
	r := newRigWith(t, 1<<26, true)
	c := conversation{State: r.compileDecoder().NewState(), t: t}
	c.step(1)
	r.streamer.BeforeWait = func() error { return backend.ErrDeviceLost }
	lost := c.Values()
	r.streamer.BeforeWait = nil
	healthy := conversation{State: newRig(t, 1<<26).compileDecoder().NewState(), t: t}
	for i, err := range []error{c.try(1, 0, values{}), healthy.try(1, 0, lost)} {
		if !errors.Is(err, backend.ErrDeviceLost) {
			t.Errorf("run %d: got %v, want a lost device", i, err)
		}
	}
}

// bindings is a kernel that tells of the lengths that it is bound for, and declines them.
type bindings struct {
	backend.In3[operator.WriteCache, float32, float32, int64, float32]
	lengths chan int
}

func (k bindings) Bind(_ operator.WriteCache, n *backend.Node) (backend.Step, error) {
	k.lengths <- n.Out[0].Dims()[0]
	return nil, backend.Decline("it only listens")
}

func TestASteadyStatesNextDimsAreBoundAheadAndOnce(t *testing.T) {
	r, listener := newRigWith(t, 1<<26, true), bindings{lengths: make(chan int, 100)}
	r.Registrar = testkit.Config(t, true).Registrar
	if err := r.Registrar.Register("sim", append(backend.Forward(listener), simdevice.Kernels()...)...); err != nil {
		t.Fatal(err)
	}
	plan := r.compileDecoder()
	c := conversation{State: plan.NewState(), t: t}
	for _, count := range []int{5, 1, 1, 1, 1, 1, 1, 9} {
		c.step(count)
	}
	c.check()
	plan.Close()
	close(listener.lengths)
	var got []int
	for length := range listener.lengths {
		got = append(got, length)
	}
	slices.Sort(got)
	if want := []int{5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 20}; !slices.Equal(got, want) {
		t.Errorf("the lengths %v were bound, want %v", got, want)
	}
}

func TestACacheOnADeviceIsClonedAndTruncated(t *testing.T) {
	withAndWithoutStreams(t, 1<<26, func(t *testing.T, r *rig) {
		step := func(c *conversation, count int) {
			if err := c.try(count, 1, values{"1": tensor.Vector[float32](0)}); err != nil {
				t.Fatal(err)
			}
			if !c.Values()["0"].(*tensor.Tensor).Equal(tensor.Of(c.rows, 1, 1, len(c.rows)/rowWidth, rowWidth)) {
				t.Errorf("the cache is not the %d rows that were written", len(c.rows)/rowWidth)
			}
		}
		first := &conversation{State: r.compileFeeding(map[string]string{"0": "0"}).NewState(), t: t}
		step(first, 5)
		clone, err := first.Clone()
		if err := errors.Join(err, first.Truncate(2)); err != nil {
			t.Fatal(err)
		}
		second := &conversation{State: clone, t: t, rows: slices.Clone(first.rows)}
		first.rows = first.rows[:2*rowWidth]
		for range 3 {
			step(first, 1)
			step(second, 2)
		}
	})
}
