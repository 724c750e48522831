package opencl

import (
	"errors"
	"strconv"
	"testing"

	"github.com/tenon/tenon/backend/internal/gpu"
	"github.com/tenon/tenon/backend/opencl/internal/cl"
)

func TestChoose(t *testing.T) {
	pocl, broken := &Platform{Name: "Portable"}, &Platform{Name: "Broken", Err: errors.New("it fails")}
	graphics := &Platform{Name: "Graphics"}
	pocl.Devices = []*Device{{Index: 0, Name: "Core 2", Kind: CPU, Platform: pocl}}
	graphics.Devices = []*Device{
		{Index: 1, Name: "Built-in gpu", Kind: GPU, Platform: graphics},
		{Index: 2, Name: "Card 4090", Kind: GPU, Platform: graphics, discrete: true},
		{Index: 3, Name: "Card 3060", Kind: GPU, Platform: graphics, discrete: true},
	}
	all := []*Platform{broken, pocl, graphics}
	for choice, want := range map[string]int{"": 2, "0": 0, "2": 2, "GPU": 2, "cpu": 0, "3060": 3, "built": 1, "portable": 0} {
		if got, err := choose(all, choice); err != nil || got.Index != want {
			t.Errorf("%q gives %+v, %v, want device %d", choice, got, err, want)
		}
	}
	for _, choice := range []string{"4", "-1", "accelerator", "broken"} {
		_, err := choose(all, choice)
		wantError(t, err, `there are: 0 "Core 2", 1 "Built-in gpu"`)
	}
	_, err := choose(all[:1], "")
	wantError(t, err, `OpenCL is not available: there is no device on "Broken" (it fails)`)
}

func describeAs(answers map[cl.Property]string) (*Device, error) {
	return describeDevice(1, func(what cl.Property) (cl.Answer, error) { return cl.Answer(answers[what]), nil })
}

func TestADeviceBefore12IsLeftOut(t *testing.T) {
	_, err := describeAs(map[cl.Property]string{cl.DeviceName: "Old\x00junk\x00", cl.DeviceVersion: "OpenCL 1.1 Mesa\x00"})
	wantError(t, err, "Old has OpenCL 1.1 Mesa, want 1.2 or later")
}

func TestDivisionIsRoundedWhereItCanBe(t *testing.T) {
	for modes, want := range map[string]string{"\xbf": "-cl-fp32-correctly-rounded-divide-sqrt", "\x3f": "-DLOOSE_DIVISION"} {
		device, err := describeAs(map[cl.Property]string{cl.DeviceVersion: "OpenCL 3.0", cl.DeviceFloatModes: modes})
		must(t, err)
		if got := (&target{device: device}).buildOptions().Options; got != want {
			t.Errorf("modes %q give the options %q, want %q", modes, got, want)
		}
	}
}

func TestAGroupFitsTheFirstDimension(t *testing.T) {
	if strconv.IntSize != 64 {
		t.Skip("the answers are those of a 64-bit system")
	}
	const size128, size512, size1024 = "\x80\x00\x00\x00\x00\x00\x00\x00", "\x00\x02\x00\x00\x00\x00\x00\x00", "\x00\x04\x00\x00\x00\x00\x00\x00"
	for sides, want := range map[string]int{size128 + size512 + size512: 128, size1024 + size128 + size128: 512} {
		device, err := describeAs(map[cl.Property]string{cl.DeviceMaxGroup: size512, cl.DeviceMaxSides: sides})
		must(t, err)
		if got := device.traits.MaxGroup; got != want {
			t.Errorf("sides %q allow a group of %d, want %d", sides, got, want)
		}
	}
}

func TestADeviceThatLacksSomethingDeclines(t *testing.T) {
	for _, c := range []struct{ modes, littleEndian, profile, extensions, want string }{
		{"\x04", "\x01", "EMBEDDED_PROFILE", "cles_khr_int64", "lacks infinities and NaN"},
		{"\x0a", "\x01", "EMBEDDED_PROFILE", "cles_khr_int64", "lacks rounding to nearest"},
		{"\x06", "\x00", "FULL_PROFILE", "", "lacks little-endian memory"},
		{"\x06", "\x01", "EMBEDDED_PROFILE", "cl_khr_fp16", "lacks 64-bit integers"},
		// These get as far as looking for the program.
		{"\x06", "\x01", "EMBEDDED_PROFILE", "cl_khr_fp16 cles_khr_int64", "is closed"},
		{"\x06", "\x01", "FULL_PROFILE", "", "is closed"},
	} {
		device, err := describeAs(map[cl.Property]string{
			cl.DeviceFloatModes: c.modes, cl.DeviceLittleEndian: c.littleEndian, cl.DeviceProfile: c.profile, cl.DeviceExtensions: c.extensions,
		})
		must(t, err)
		_, err = (&target{device: device}).Function(&gpu.Program{}, "any")
		wantError(t, err, c.want)
	}
}

func TestTheBudgetLeavesRoom(t *testing.T) {
	for _, c := range []struct {
		device     *Device
		free, want int64
	}{
		{&Device{Kind: GPU, Memory: 800, discrete: true}, 100, 700},
		{&Device{Kind: GPU, Memory: 800}, 100, 50},
		{&Device{Kind: GPU, Memory: 800}, 9000, 700},
		{&Device{Kind: CPU, Memory: 800, discrete: true}, 600, 300},
	} {
		if got := c.device.budget(c.free); got != c.want {
			t.Errorf("%+v with %d free on the host has a budget of %d, want %d", c.device, c.free, got, c.want)
		}
	}
}
