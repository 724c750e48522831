package codec

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx"
	"github.com/tenon/tenon/tensor"
)

// ReadNumbered reads a file for each port, such as input_0.pb or input_1.npy if side is "input".
func ReadNumbered(dir, side string, ports []onnx.Port) (values map[string]tensor.Value, err error) {
	find := func(k int) []string {
		var paths []string
		for _, format := range []string{"pb", "npy"} {
			path := filepath.Join(dir, fmt.Sprintf("%s_%d.%s", side, k, format))
			if _, err := os.Stat(path); err == nil {
				paths = append(paths, path)
			}
		}
		return paths
	}
	if extra := find(len(ports)); extra != nil {
		return nil, fmt.Errorf("found %s, but the model has %d %ss", extra[0], len(ports), side)
	}
	values = map[string]tensor.Value{}
	for k, port := range ports {
		paths := find(k)
		if len(paths) != 1 {
			return nil, fmt.Errorf("%s has %d files for %s %q, want one: %[3]s_%[5]d.pb or %[3]s_%[5]d.npy", dir, len(paths), side, port.Name, k)
		}
		values[port.Name], err = Read(paths[0], port.Type)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// ListPorts names ports and their types for a message.
func ListPorts(ports []onnx.Port) string {
	list := lists.Map(ports, func(p onnx.Port) string { return fmt.Sprintf("%q %v", p.Name, p.Type) })
	return cmp.Or(strings.Join(list, ", "), "none")
}
