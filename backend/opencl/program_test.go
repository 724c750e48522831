package opencl

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/backend"
)

const fillSource = `#warning take care
__kernel void fill(__global uint *y, ulong at) { y[at / 4] = VALUE; }
__kernel void exchange(__global uint *y, ulong at, __local uint *room, uint2 more) {
  size_t i = get_local_id(0);
  room[i] = y[at / 4 + i];
  barrier(CLK_LOCAL_MEM_FENCE);
  y[at / 4 + i] = room[1 - i] + (i ? more.y : more.x);
}`

func valued(value string) BuildOptions {
	return BuildOptions{Defines: map[string]string{"VALUE": value}, Cache: Cache{Off: true}}
}

func fillWork(t *testing.T, p *Program, y backend.Span) backend.Work {
	t.Helper()
	k, err := p.Kernel("fill")
	must(t, err)
	task, err := k.Task(Grid{Global: []int{1}})
	must(t, err)
	return backend.Work{Task: task, Writes: []backend.Span{y}}
}

func wantFill(t *testing.T, d *backend.Device, p *Program, want uint32) {
	t.Helper()
	y := upload(t, d, 0)
	must(t, d.Launch(fillWork(t, p, y)))
	wantValues(t, d, y, want)
}

func TestAProgramsLife(t *testing.T) {
	device := needDevice(t)
	d, p := open(t, device), NewProgram(fillSource)
	defer p.Release()
	wantStatus := func(want Status) {
		t.Helper()
		if got := p.Status(device); got != want {
			t.Errorf("the program is %v, want %v", got, want)
		}
	}
	wantStatus(NotBuilt)
	_, err := p.Kernel("fill")
	wantError(t, err, "not built")
	_, err = p.Binaries()
	wantError(t, err, "not built")

	must(t, p.Build(valued("3 + 4")))
	wantStatus(Built)
	wantFill(t, d, p, 7)
	if log := p.Log(device); !strings.Contains(log, "take care") {
		t.Errorf("the log is %q, without the warning", log)
	}
	_, err = p.Kernel("full")
	wantError(t, err, `no kernel "full"; there are: exchange, fill`)

	y := upload(t, d, 1, 2)
	exchange, err := p.Kernels()[0].Task(Grid{[]int{2}, []int{2}}, LocalMemory(8), [2]uint32{10, 20})
	must(t, err)
	must(t, d.Launch(backend.Work{Task: exchange, Writes: []backend.Span{y}}))
	wantValues(t, d, y, 12, 21)

	binaries, err := p.Binaries()
	must(t, err)
	loaded := NewProgramFromBinaries(binaries)
	defer loaded.Release()
	wantError(t, loaded.Build(valued("1")), "takes no defines")
	must(t, loaded.Build(BuildOptions{}))
	wantFill(t, d, loaded, 7)

	old := fillWork(t, p, y)
	recording, err := d.Record([]backend.Work{old}, backend.InOrder)
	must(t, err)
	must(t, p.Build(BuildOptions{Options: "-D VALUE=9", Cache: Cache{Off: true}}))
	wantFill(t, d, p, 9)
	wantError(t, d.Launch(old), "kernel fill has been released")
	must(t, recording.Replay())
	wantValues(t, d, y, 7, 21)

	err = p.Build(valued("nonsense"))
	wantError(t, err, "nonsense")
	if failure, ok := errors.AsType[*BuildError](err); !ok || failure.Device != device || failure.Log != p.Log(device) {
		t.Errorf("got %#v, want a BuildError with the device and its log", err)
	}
	wantStatus(Failed)
	if kernels := p.Kernels(); len(kernels) != 0 {
		t.Errorf("a failed build leaves %d kernels", len(kernels))
	}
	p.Release()
	wantStatus(NotBuilt)
}

func TestEachDeviceHasItsOwnBuild(t *testing.T) {
	first := needDevice(t)
	platforms, err := Platforms()
	must(t, err)
	var second *Device
	for _, platform := range platforms {
		for _, device := range platform.Devices {
			if device != first {
				second = device
			}
		}
	}
	if second == nil {
		t.Skip(`there is one device; POCL_DEVICES="pthread pthread" makes two`)
	}
	p, options := NewProgram(fillSource), valued("5")
	defer p.Release()
	options.Devices = []*Device{first, second, first}
	must(t, p.Build(options))
	one, other := open(t, first), open(t, second)
	wantFill(t, one, p, 5)
	wantFill(t, other, p, 5)

	binaries, err := p.Binaries()
	must(t, err)
	delete(binaries, second)
	half := NewProgramFromBinaries(binaries)
	defer half.Release()
	wantError(t, half.Build(BuildOptions{Devices: options.Devices}), "no binary for the device")
	if half.Status(first) != Built || half.Status(second) != Failed {
		t.Errorf("the statuses are %v and %v, want built and failed", half.Status(first), half.Status(second))
	}
	wantFill(t, one, half, 5)
	wantError(t, other.Launch(fillWork(t, half, upload(t, other, 0))), "not built for the device")
}

func TestBadBuildsAreRefused(t *testing.T) {
	device := needDevice(t)
	for want, options := range map[string]BuildOptions{
		"not one from Find":        {Devices: []*Device{{Name: "made up"}}},
		`"A B" is defined`:         {Defines: map[string]string{"A B": ""}},
		`"A" is defined as "1\n2"`: {Defines: map[string]string{"A": "1\n2"}},
		"zero byte":                {Options: "\x00"},
		"CL_INVALID_BUILD_OPTIONS": {Options: "--no-such-option"},
	} {
		wantError(t, NewProgram(mixSource).Build(options), want)
	}
	wantError(t, NewProgramFromBinaries(nil).Build(BuildOptions{}), "no binary")
	wantError(t, NewProgramFromBinaries(map[*Device][]byte{device: []byte("not a binary at all")}).Build(BuildOptions{}), "building for")
	if device.users != 0 {
		t.Errorf("the context has %d users left", device.users)
	}
}

func TestTheCacheIsUsedAndMended(t *testing.T) {
	device := needDevice(t)
	d, dir := open(t, device), t.TempDir()
	// build returns the entries, each with the identity of its file, which writing changes.
	build := func(source, compiler, dir string, want uint32) (entries []os.FileInfo) {
		t.Helper()
		p := NewProgram(source)
		defer p.Release()
		must(t, p.Build(BuildOptions{Options: compiler, Cache: Cache{Dir: dir}}))
		wantFill(t, d, p, want)
		if !strings.Contains(p.Log(device), "take care") {
			t.Errorf("the log is %q, without the warning", p.Log(device))
		}
		names, err := filepath.Glob(filepath.Join(dir, "*"))
		must(t, err)
		for _, name := range names {
			info, err := os.Stat(name)
			must(t, err)
			entries = append(entries, info)
		}
		return entries
	}
	written := build(fillSource, "-D VALUE=9", dir, 9)
	if again := build(fillSource, "-D VALUE=9", dir, 9); len(again) != 1 || !os.SameFile(written[0], again[0]) {
		t.Fatal("the second build did not just read the first one's entry")
	}

	name := filepath.Join(dir, written[0].Name())
	damaged, err := os.ReadFile(name)
	must(t, err)
	damaged[len(damaged)/2] ^= 1
	must(t, os.WriteFile(name, damaged, 0o600))
	build(fillSource, "-D VALUE=9", dir, 9)
	if mended, err := os.ReadFile(name); err != nil || bytes.Equal(mended, damaged) {
		t.Errorf("the damaged entry was not written again: %v", err)
	}

	build(fillSource, "-D VALUE=9", filepath.Join(name, "below a file"), 9)
	if entries := build(fillSource, "-D VALUE=8", dir, 8); len(entries) != 2 {
		t.Errorf("other options give %d entries in all, want 2", len(entries))
	}
	headers := t.TempDir()
	must(t, os.WriteFile(filepath.Join(headers, "value.h"), []byte("#define VALUE 6\n"), 0o600))
	if entries := build("#include \"value.h\"\n"+fillSource, "-I "+headers, dir, 6); len(entries) != 2 {
		t.Errorf("a source that includes a file gives %d entries in all, want 2", len(entries))
	}
}
