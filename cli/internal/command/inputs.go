package command

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/internal/valuefile"
)

// readInputs reads arguments of the form name=file, and gives the other files,
// in order, to the inputs that no argument names.
func readInputs(ports []tenon.Port, args []string) (tenon.Values, error) {
	paths, unnamed := map[string]string{}, []string{}
	for _, arg := range args {
		name, path, named := splitInput(ports, arg)
		if _, twice := paths[name]; named && twice {
			return nil, fmt.Errorf("input %q is given twice", name)
		}
		if named {
			paths[name] = path
		} else {
			unnamed = append(unnamed, arg)
		}
	}
	for _, port := range ports {
		if _, named := paths[port.Name]; !named && len(unnamed) > 0 {
			paths[port.Name], unnamed = unnamed[0], unnamed[1:]
		}
	}
	if len(unnamed) > 0 {
		return nil, fmt.Errorf("got %d inputs, but the model takes %s", len(args), listPorts(ports))
	}
	values := tenon.Values{}
	for name, path := range paths {
		// A name that is no port may still be a weight to override, which Run decides.
		var port tenon.Port
		if i := slices.IndexFunc(ports, func(p tenon.Port) bool { return p.Name == name }); i >= 0 {
			port = ports[i]
		}
		var err error
		if values[name], err = valuefile.Read(path, port.Type); err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	return values, nil
}

// splitInput allows for an equals sign in an input's name or in a file's.
func splitInput(ports []tenon.Port, arg string) (name, path string, named bool) {
	if _, err := os.Stat(arg); err == nil {
		return "", arg, false
	}
	for _, port := range ports {
		if path, ok := strings.CutPrefix(arg, port.Name+"="); ok {
			return port.Name, path, true
		}
	}
	return strings.Cut(arg, "=")
}

func listPorts(ports []tenon.Port) string {
	if len(ports) == 0 {
		return "none"
	}
	list := make([]string, len(ports))
	for i, port := range ports {
		list[i] = fmt.Sprintf("%q %v", port.Name, port.Type)
	}
	return strings.Join(list, ", ")
}
