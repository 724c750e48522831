package command

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/bench"
	"github.com/tenon/tenon/internal/lists"
	"github.com/tenon/tenon/onnx/builtin"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/registrar"
	"github.com/tenon/tenon/tensor"
)

//go:embed ops.md
var operatorsPage string

type opsFlags struct {
	extensions     []tenon.Extension
	devices        deviceFlags
	backend, dtype string
	markdown       bool
}

func opsCommand(extensions []tenon.Extension) *cobra.Command {
	flags := opsFlags{extensions: extensions}
	cmd := &cobra.Command{
		Use:   "ops [WORD...]",
		Short: "List the supported operators, and their kernels by backend and dtype",
		Long: `List the ONNX operators that a file may use, and the kernels of the operators
that they become. With WORDs, list only those whose names contain one.`,
		Example: `  tenon ops
  tenon ops conv pool
  tenon ops --dtype float16`,
		RunE: flags.run,
	}
	cmd.Flags().StringVar(&flags.backend, "backend", "", "list only this backend's kernels")
	cmd.Flags().StringVar(&flags.dtype, "dtype", "", "list only the kernels that serve this dtype, exactly or through casts")
	cmd.Flags().BoolVar(&flags.markdown, "markdown", false, "print a page of documentation")
	completeBackends(cmd, extensions)
	flags.devices.register(cmd)
	return cmd
}

func (f *opsFlags) run(cmd *cobra.Command, words []string) error {
	wanted := func(name string) bool {
		return len(words) == 0 || slices.ContainsFunc(words, func(word string) bool {
			return strings.Contains(strings.ToLower(name), strings.ToLower(word))
		})
	}
	if f.markdown {
		f.extensions = nil // the page is of the library, whatever the build
	}
	extensions, err := f.devices.extend(f.extensions, strings.Fields(f.backend))
	if err != nil {
		return err
	}
	r, err := bench.Options{Extensions: extensions}.Registrar()
	if err != nil {
		return err
	}
	entries, err := f.kernels(r, wanted)
	if err != nil {
		return err
	}
	domains, kernels := f.domainRows(wanted), kernelRows(entries)
	if len(domains)+len(kernels) == 0 {
		return fmt.Errorf("no operator's name contains any of %q", words)
	}
	w := cmd.OutOrStdout()
	if f.markdown {
		_, err := fmt.Fprintf(w, operatorsPage, markdownRows(domains), markdownRows(kernels))
		return err
	}
	for _, row := range domains {
		fmt.Fprintf(w, "%s (%s)\n%s\n\n", row[0], row[1], wrap(row[2]))
	}
	if len(kernels) == 0 {
		_, err := fmt.Fprintln(w, "No kernel matches. An ONNX operator may become one of another name, as Gemm becomes FC.")
		return err
	}
	return printColumns(w, append([][]string{{"operator", "backend", "kernels", "dtypes"}}, kernels...))
}

func (f *opsFlags) kernels(r *registrar.Registrar, wanted func(name string) bool) (entries []registrar.Entry, err error) {
	if f.backend != "" && !slices.Contains(r.Backends(), f.backend) {
		return nil, usagef("no backend is named %q; there are: %s", f.backend, strings.Join(r.Backends(), ", "))
	}
	var dtype tensor.DType
	if f.dtype != "" {
		dtype, err = tensor.ParseDType(f.dtype)
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(r.List(), func(e registrar.Entry) bool {
		return !wanted(e.Operator.Name()) || cmp.Or(f.backend, e.Backend) != e.Backend || f.dtype != "" && !serves(r, e, dtype)
	}), nil
}

// serves reports whether e is the registrar's choice when the operator's first type variable is dtype.
func serves(r *registrar.Registrar, e registrar.Entry, dtype tensor.DType) bool {
	op := reflect.Zero(e.Operator).Interface().(operator.Operator)
	in, out, _ := op.Signature().Parse()
	variable := ""
	values := func(params operator.Params, dtypes []tensor.DType) []operator.Info {
		list := make([]operator.Info, len(params))
		for i, p := range params {
			variable = cmp.Or(variable, p.Variable)
			if variable != "" && p.Variable == variable {
				list[i] = operator.Unranked(dtype)
			} else if i < len(dtypes) && dtypes[i] != tensor.Undefined {
				list[i] = operator.Unranked(dtypes[i])
			}
		}
		return list
	}
	choices, err := r.Resolve(registrar.Query{Op: op, Direction: e.Direction, In: values(in, e.In), Out: values(out, e.Out), Backends: []string{e.Backend}})
	return err == nil && slices.Equal(choices[0].In, e.In) && (variable != "" || slices.Contains(e.In, dtype))
}

// domainRows returns each domain's name, the number of its operators and their names.
func (f *opsFlags) domainRows(wanted func(name string) bool) (rows [][]string) {
	names := map[string][]string{}
	importers := builtin.Importers()
	for _, e := range f.extensions {
		importers = append(importers, e.Importers...)
	}
	for _, importer := range importers {
		if domain := cmp.Or(importer.Domain, "ai.onnx"); wanted(importer.Name) {
			names[domain] = lists.AppendNew(names[domain], importer.Name)
		}
	}
	for _, domain := range slices.Sorted(maps.Keys(names)) {
		slices.Sort(names[domain])
		rows = append(rows, []string{domain, fmt.Sprint(len(names[domain])), strings.Join(names[domain], ", ")})
	}
	return rows
}

// kernelRows returns a row for each operator, direction and backend of a registrar's list.
func kernelRows(entries []registrar.Entry) (rows [][]string) {
	for len(entries) > 0 {
		first := entries[0]
		var names, dtypes []string
		for ; len(entries) > 0 && sameRow(entries[0], first); entries = entries[1:] {
			names, dtypes = lists.AppendNew(names, entries[0].Name), lists.AppendNew(dtypes, dtypesOf(entries[0]))
		}
		name := strings.TrimPrefix(first.Direction.String()+" "+first.Operator.Name(), "forward ")
		rows = append(rows, []string{name, first.Backend, strings.Join(names, ", "), strings.Join(dtypes, ", ")})
	}
	return rows
}

func sameRow(a, b registrar.Entry) bool {
	return a.Operator == b.Operator && a.Direction == b.Direction && a.Backend == b.Backend
}

// dtypesOf gives the different dtypes in a kernel's key, such as "float32/bool".
func dtypesOf(e registrar.Entry) string {
	var names []string
	for i, dtype := range slices.Concat(e.In, e.Out) {
		if dtype != tensor.Undefined {
			names = lists.AppendNew(names, dtype.String())
		} else if i == 0 {
			names = append(names, "any")
		}
	}
	return cmp.Or(strings.Join(names, "/"), "any")
}

func markdownRows(rows [][]string) string {
	lines := lists.Map(rows, func(row []string) string { return "| " + strings.Join(row, " | ") + " |" })
	return strings.Join(lines, "\n")
}
