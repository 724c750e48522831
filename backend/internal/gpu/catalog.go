package gpu

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The size of a group on a GPU, and the local memory that it needs at most.
const (
	groupSize   = 256
	localMemory = 32 << 10
)

// The programs that are the same on every device.
var (
	floatsProgram   = newProgram("floats", groupSize, "activation.h exact.h formula.h floats.cl", "map_floats", functionCases())
	integersProgram = newProgram("integers", groupSize, "formula.h integers.cl", "map_integers convert progression")
	moveProgram     = newProgram("move", groupSize, "move.cl", "move transpose choose pad fill")
	imageProgram    = newProgram("image", groupSize, "activation.h exact.h team.h window.h image.cl", "convolve filter_gradient pool pool_gradient resample")
	partsProgram    = newProgram("product_parts", groupSize, productFiles+"product_parts.cl", "add_parts", "FORM 0")

	tiledAttentionProgram = newProgram("attention_tiled", groupSize, "team.h attention.h attention_tiled.cl", "attend_tiled")
	thinAttentionProgram  = newProgram("attention_thin", groupSize/2, "team.h attention.h attention_thin.cl", "attend_block merge_blocks rotate_pairs")
)

const productFiles = "activation.h window.h product.h "

func newProgram(name string, group int, files, entries string, defines ...string) *Program {
	return &Program{Name: name, Files: strings.Fields(files), Defines: defines, Group: group, Entries: strings.Fields(entries)}
}

// catalog is the programs that depend on the kind of device.
type catalog struct {
	rows    *Program
	codes   *Program // with the group of rows
	tilings []tiling // from the smallest tile
	thin    *Program // nil on a CPU-like device
	tensor  *Program // nil without tensor cores
}

// tiling is a way to cut a product into the shares of groups.
type tiling struct {
	programs      [forms]*Program
	rows, columns int // of the largest tile
	rowUnit       int // a tile's rows are a multiple of it
}

func newTiling(name string, group, rows, columns, rowUnit int, file string, defines ...string) tiling {
	t := tiling{rows: rows, columns: columns, rowUnit: rowUnit}
	for f, suffix := range [forms]string{"plain", "patches", "patches_transposed", "readers"} {
		t.programs[f] = newProgram(name+"_"+suffix, group, productFiles+file, "multiply", slices.Concat(defines, []string{fmt.Sprint("FORM ", f)})...)
	}
	return t
}

func catalogOf(t Traits) catalog {
	const rowFiles, rowEntries = "activation.h exact.h team.h rows.cl", "reduce softmax find_extremum normalize_rows"
	const codeFiles, codeEntries = "team.h codes.cl", "multiply_codes expand_codes"
	if !t.CPULike {
		c := catalog{
			rows:  newProgram("rows", groupSize, rowFiles, rowEntries),
			codes: newProgram("codes", groupSize, codeFiles, codeEntries),
			thin:  newProgram("product_thin", groupSize, productFiles+"fetch.h product_thin.cl", "multiply_thin", "FORM 0"),
		}
		if t.TensorCores {
			c.tensor = newProgram("product_tensor", groupSize, productFiles+"product_tensor.cu", "multiply", "FORM 0")
		}
		for _, side := range []int{64, 128} {
			c.tilings = append(c.tilings, newTiling(fmt.Sprint("product_", side), groupSize, side, side, side,
				"fetch.h product_tiled.cl", fmt.Sprint("TILE ", side)))
		}
		return c
	}
	const stripRows, maxRows = 6, 384
	width, vectors := 4, 2
	if t.VectorWidth >= 16 {
		width, vectors = 16, 4 // such a processor has 32 registers
	} else if t.VectorWidth >= 8 {
		width = 8
	}
	return catalog{
		rows:  newProgram("rows_serial", 1, rowFiles, rowEntries),
		codes: newProgram("codes_serial", 1, codeFiles, codeEntries),
		tilings: []tiling{newTiling(fmt.Sprint("product_wide", width), 1, maxRows, width*vectors, stripRows, "product_wide.cl",
			fmt.Sprint("WIDTH ", width), fmt.Sprint("VECTORS ", vectors), fmt.Sprint("MAX_ROWS ", maxRows))},
	}
}

// Programs returns every program that [Kernels] may ask of a target with these traits.
// It is the same list for all that are not CPU-like, but for tensor cores.
func Programs(t Traits) []*Program {
	c := catalogOf(t)
	list := []*Program{floatsProgram, integersProgram, moveProgram, imageProgram, partsProgram, tiledAttentionProgram, thinAttentionProgram, c.rows, c.codes}
	if c.tensor != nil {
		list = append(list, c.tensor)
	}
	if c.thin != nil {
		list = append(list, c.thin)
	}
	for _, t := range c.tilings {
		list = append(list, t.programs[:]...)
	}
	return list
}

// traitsOf lets a CPU-like device run what a GPU would, so that it can be tested without one.
func traitsOf(target Target) Traits {
	t := target.Traits()
	if t.CPULike && os.Getenv("TENON_GPU_KERNELS") == "gpu" {
		t.CPULike, t.Units = false, 4
	}
	t.Units = cmp.Or(t.Units, 1)
	return t
}
