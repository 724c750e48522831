package memory

import (
	"testing"
	"testing/fstest"
)

func TestFreeMemory(t *testing.T) {
	for text, want := range map[string]int64{
		"MemTotal: 9 kB\nMemAvailable:   2 kB\nBuffers: 1 kB\n": 2048,
		"MemAvailable: 900 kB\n":                                5000, // a container's limit is less
		"":                                                      5000,
	} {
		if got := freeOf(fstest.MapFS{"proc/meminfo": {Data: []byte(text)}}, 5000); got != want {
			t.Errorf("%q gives %d, want %d", text, got, want)
		}
	}
}
