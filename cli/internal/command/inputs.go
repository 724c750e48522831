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
	"github.com/tenon/tenon/cli/internal/tabular"
	"github.com/tenon/tenon/imaging"
	"github.com/tenon/tenon/internal/cases"
	"github.com/tenon/tenon/internal/codec"
	"github.com/tenon/tenon/internal/npy"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// inputFlags say how files become a model's inputs.
type inputFlags struct {
	image imageFlags
	text  textFlags
	stdin io.Reader
	notes io.Writer
	// model is the file whose categories the inputs are held to, unless it is "".
	model   string
	opening []tenon.Option // how the model is read
	// settled has the inputs that a table gave, which holds them to the categories itself, or a .pb, which is given as it is.
	settled []string
}

// inputsOf reads the files, for a command that has no inputFlags. If there are none, it gives the workload's own inputs.
func inputsOf(workload cases.Workload, ports []tenon.Port, files []string) (tenon.Values, error) {
	if len(files) == 0 {
		return workload.Inputs(0, ports)
	}
	return (&inputFlags{stdin: os.Stdin, notes: io.Discard}).read(ports, files)
}

// read reads arguments of the form name=file, and gives the other files, in order, to the inputs that have
// no value yet. A JSON object or an archive names its own inputs, and a table that is the last such file fills all that are left.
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
			return nil, usagef("got %d inputs, but the model takes %s", len(args), codec.ListPorts(ports))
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
	json, notJSON := jsonvalue.Parse([]byte(text))
	if _, err := os.Stat(text); err == nil || notJSON != nil {
		return f.readFile(text, []tenon.Port{port})
	}
	value, err := jsonvalue.Read(json, port.Type)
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
	case ext == "npz":
		values, err := f.readArchive(path, ports)
		return values, inFile(path, err)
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
	if imaging.IsImage(file) && extension(path) != "pb" || slices.Contains([]string{"png", "jpg", "jpeg", "gif", "webp", "heic", "bmp", "tif", "tiff"}, extension(path)) {
		value, err = f.image.read(file, ports[0].Type, f.notes)
	} else {
		value, err = codec.Decode(file, ports[0].Type)
		if err != nil && extension(path) != "pb" && !bytes.HasPrefix(file, []byte(npy.Magic)) {
			err = fmt.Errorf("the file starts with %.12q, want a .npy, .npz, .pb, .json or .csv file, an image, or - for a table in a pipe", file)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("input %q: reading %s as %v: %w", ports[0].Name, path, ports[0].Type, err)
	}
	if extension(path) == "pb" {
		f.settled = append(f.settled, ports[0].Name)
	}
	return tenon.Values{ports[0].Name: value}, nil
}

// hold gives the values that are not settled the categories that the model knows, as a table's cells get them.
func (f *inputFlags) hold(model *tenon.Model, values tenon.Values) error {
	if _, encodes := model.Metadata().Opsets["ai.onnx.ml"]; !encodes {
		return nil // which spares a network a second import
	}
	layouts := map[string]table.Layout{}
	for _, port := range model.Inputs() {
		if layout, ok := table.LayoutOf(port, values[port.Name]); ok && !slices.Contains(f.settled, port.Name) {
			layouts[port.Name] = layout
		}
	}
	if len(layouts) == 0 {
		return nil
	}
	facts, err := tabular.Analyze(f.model, layouts, f.opening...)
	if err != nil {
		return err
	}
	options := f.text.table
	options.Notes = func(note string) { fmt.Fprintf(f.notes, "tenon: %s\n", note) }
	for _, name := range slices.Sorted(maps.Keys(layouts)) {
		values[name], err = options.Hold(name, values[name], layouts[name], facts.Categories)
		if err != nil {
			return err
		}
	}
	return nil
}

// withTable opens a table for as long as use takes, and tells progress how much of a file has been read.
// The argument mixes says why the model may mix rows, or is nil.
func (f *inputFlags) withTable(path string, ports []tenon.Port, progress func(done, total int), use func(rows *table.Inputs, mixes error) error) error {
	text := f.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		text = file
		if info, err := file.Stat(); err == nil {
			text = &progressReader{Reader: file, total: int(info.Size()), report: progress}
			defer progress(1, 1)
		}
	}
	options := f.text.table
	options.Notes = func(note string) { fmt.Fprintf(f.notes, "tenon: %s: %s\n", path, note) }
	rows, err := table.Open(f.text.decode(text), ports, options)
	if err != nil {
		return inFile(path, err)
	}
	if f.model == "" {
		return use(rows, nil)
	}
	facts, err := tabular.Analyze(f.model, rows.Layouts(), f.opening...)
	if err != nil {
		return err
	}
	rows.Expect(facts.Categories)
	return use(rows, facts.Mixes)
}

// readTable reads all of a table as one batch.
func (f *inputFlags) readTable(path string, ports []tenon.Port) (values tenon.Values, err error) {
	err = f.withTable(path, ports, noProgress, func(rows *table.Inputs, _ error) error {
		f.settled = slices.AppendSeq(f.settled, maps.Keys(rows.Layouts()))
		all, err := rows.Next(math.MaxInt)
		values = all.Values(0)
		return inFile(path, err)
	})
	return values, err
}

// readArchive takes the arrays that are named as inputs, or else those that numpy.savez numbered, or else the only one.
func (f *inputFlags) readArchive(path string, ports []tenon.Port) (tenon.Values, error) {
	archive, err := npy.OpenArchive(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	names := archive.Names()
	values, used := tenon.Values{}, map[string]bool{}
	isNamed := slices.ContainsFunc(ports, func(p tenon.Port) bool { return slices.Contains(names, p.Name) })
	for i, port := range ports {
		name := port.Name
		switch {
		case isNamed:
		case len(names) == 1 && i == 0:
			name = names[0]
		case len(names) <= len(ports):
			name = fmt.Sprint("arr_", i)
		}
		if !slices.Contains(names, name) {
			continue
		}
		t, err := archive.Read(name)
		if err == nil {
			values[port.Name], err = codec.Conform(t, port.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("input %q: array %q: %w", port.Name, name, err)
		}
		used[name] = true
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("got the arrays %q, want them named as the inputs: %s", names, codec.ListPorts(ports))
	}
	if idle := slices.DeleteFunc(names, func(name string) bool { return used[name] }); len(idle) > 0 {
		fmt.Fprintf(f.notes, "tenon: %s: the arrays %q fill no input\n", path, idle)
	}
	return values, nil
}

func readJSON(text []byte, ports []tenon.Port) (values tenon.Values, err error) {
	text, err = jsonvalue.Parse(text)
	if err != nil {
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
		values[m.Name], err = jsonvalue.Read(m.Value, port.Type)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", m.Name, err)
		}
	}
	return values, nil
}

func portNamed(ports []tenon.Port, name string) (tenon.Port, error) {
	if i := slices.IndexFunc(ports, func(p tenon.Port) bool { return p.Name == name }); i >= 0 {
		return ports[i], nil
	}
	return tenon.Port{}, fmt.Errorf("got input %q, want one of %s", name, codec.ListPorts(ports))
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
