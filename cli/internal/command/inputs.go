package command

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/jsonvalue"
	"github.com/tenon/tenon/cli/internal/table"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/internal/valuefile"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// inputFlags say how files become a model's inputs.
type inputFlags struct {
	image imageFlags
	text  textFlags
	stdin io.Reader
	notes io.Writer
}

// inputsOf reads the files, for a command that has no inputFlags. If there are none, it gives the workload's own inputs.
func inputsOf(workload cases.Workload, ports []tenon.Port, files []string) (tenon.Values, error) {
	if len(files) == 0 {
		return workload.Inputs(0, ports)
	}
	return (&inputFlags{stdin: os.Stdin, notes: io.Discard}).read(ports, files)
}

// read reads arguments of the form name=file, and gives the other files, in order, to the inputs that have
// no value yet. A JSON object names its own inputs, and a table that is the last such file fills all that are left.
func (f *inputFlags) read(ports []tenon.Port, args []string) (tenon.Values, error) {
	values, unnamed := tenon.Values{}, []string{}
	add := func(more tenon.Values, err error) error {
		for name := range more {
			if values[name] != nil {
				return usagef("input %q is given twice", name)
			}
		}
		maps.Copy(values, more)
		return err
	}
	for _, arg := range args {
		name, path, named := splitInput(ports, arg)
		if !named {
			unnamed = append(unnamed, arg)
		} else if port, err := portNamed(ports, name); err != nil {
			return nil, err
		} else if err := add(f.readNamed(path, port)); err != nil {
			return nil, err
		}
	}
	for i, path := range unnamed {
		left := slices.DeleteFunc(slices.Clone(ports), func(p tenon.Port) bool { return values[p.Name] != nil })
		if len(left) == 0 {
			return nil, usagef("got %d inputs, but the model takes %s", len(args), listPorts(ports))
		} else if isTable(path) && i < len(unnamed)-1 {
			left = left[:1]
		}
		if err := add(f.readFile(path, left)); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func extension(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

func isTable(path string) bool {
	return path == "-" || slices.Contains([]string{"csv", "tsv", "txt"}, extension(path))
}

// readNamed reads what follows name=, which is a file or else the value itself in JSON, as in rate=16000.
func (f *inputFlags) readNamed(text string, port tenon.Port) (tenon.Values, error) {
	if _, err := os.Stat(text); err == nil || jsonvalue.Check([]byte(text)) != nil {
		return f.readFile(text, []tenon.Port{port})
	}
	value, err := jsonvalue.Read([]byte(text), port.Type)
	if err != nil {
		return nil, fmt.Errorf("input %q: %w", port.Name, err)
	}
	return tenon.Values{port.Name: value}, nil
}

// readFile fills the first of the ports, or more if the file holds more.
func (f *inputFlags) readFile(path string, ports []tenon.Port) (tenon.Values, error) {
	switch ext := extension(path); {
	case isTable(path):
		return f.readTable(path, ports)
	case ext == "json":
		text, err := f.text.readFile(path)
		if err != nil {
			return nil, err
		}
		values, err := readJSON(text, ports)
		return values, inFile(path, err)
	case slices.Contains([]string{"xlsx", "xls", "ods", "parquet"}, ext):
		return nil, fmt.Errorf("%s: want a table saved as CSV", path)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("input %q: %w", ports[0].Name, err)
	}
	var value tensor.Value
	if isImage(file) || slices.Contains([]string{"png", "jpg", "jpeg", "gif", "webp", "heic", "bmp", "tif", "tiff"}, extension(path)) {
		value, err = f.image.read(file, ports[0].Type, f.notes)
	} else if value, err = valuefile.Decode(file, ports[0].Type); err != nil && extension(path) != "pb" && !bytes.HasPrefix(file, []byte(npy.Magic)) {
		err = fmt.Errorf("the file starts with %.12q, want a .npy, .pb, .json, .png, .jpg or .csv file, or - for a table in a pipe", file)
	}
	if err != nil {
		return nil, fmt.Errorf("input %q: reading %s as %v: %w", ports[0].Name, path, ports[0].Type, err)
	}
	return tenon.Values{ports[0].Name: value}, nil
}

func (f *inputFlags) openTable(path string, text io.Reader, ports []tenon.Port) (*table.Inputs, error) {
	options := f.text.table
	options.Notes = func(note string) { fmt.Fprintf(f.notes, "tenon: %s: %s\n", path, note) }
	return table.Open(f.text.decode(text), ports, options)
}

// readTable reads all of a table as one batch.
func (f *inputFlags) readTable(path string, ports []tenon.Port) (tenon.Values, error) {
	text := f.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		text = file
	}
	rows, err := f.openTable(path, text, ports)
	if err != nil {
		return nil, inFile(path, err)
	}
	batch, err := rows.Next(math.MaxInt, false)
	return batch.Values, inFile(path, err)
}

func readJSON(text []byte, ports []tenon.Port) (values tenon.Values, err error) {
	if err := jsonvalue.Check(text); err != nil {
		return nil, err
	}
	members := []jsonvalue.Member{{Name: ports[0].Name, Value: text}}
	if jsonvalue.IsObject(text) {
		object, err := jsonvalue.Members(text)
		if err != nil {
			return nil, err
		}
		holdsObject := slices.ContainsFunc(object, func(m jsonvalue.Member) bool { return jsonvalue.IsObject(m.Value) })
		if ports[0].Type.Kind != operator.KindMap || holdsObject {
			members = object
		}
	}
	values = tenon.Values{}
	for _, m := range members {
		port, err := portNamed(ports, m.Name)
		if err != nil {
			return nil, err
		}
		if values[m.Name], err = jsonvalue.Read(m.Value, port.Type); err != nil {
			return nil, fmt.Errorf("input %q: %w", m.Name, err)
		}
	}
	return values, nil
}

func portNamed(ports []tenon.Port, name string) (tenon.Port, error) {
	if i := slices.IndexFunc(ports, func(p tenon.Port) bool { return p.Name == name }); i >= 0 {
		return ports[i], nil
	}
	return tenon.Port{}, fmt.Errorf("got input %q, want one of %s", name, listPorts(ports))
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
