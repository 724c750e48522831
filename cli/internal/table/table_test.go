package table

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/cli/internal/literal"
	"github.com/tenon/tenon/operator"
	"github.com/tenon/tenon/tensor"
)

// port takes -1 for an open dim.
func port(name string, dtype tensor.DType, dims ...int) tenon.Port {
	info := operator.UnknownDims(dtype, len(dims))
	for i, d := range dims {
		if d >= 0 {
			info.Shape[i] = tensor.Fixed(d)
		}
	}
	return tenon.Port{Name: name, Type: info}
}

var (
	pair     = []tenon.Port{port("x", tensor.Float64, -1, 2)}
	byColumn = []tenon.Port{port("age", tensor.Int32, -1, 1), port("city", tensor.String, -1)}
	single   = []tenon.Port{port("x", tensor.Float64, -1, 1)}
	anyWidth = []tenon.Port{port("x", tensor.Float64, -1, -1)}
	words    = []tenon.Port{port("text", tensor.String, -1)}
)

// read returns the inputs' dims and elements for all rows, or the error.
func read(text string, ports []tenon.Port, options Options) string {
	return readKnowing(nil, text, ports, options)
}

// readKnowing gives the last input some categories, and adds the notes on them.
func readKnowing(categories *Categories, text string, ports []tenon.Port, options Options) string {
	var notes, parts []string
	options.Notes = func(note string) { notes = append(notes, note) }
	in, err := Open(iotest.OneByteReader(strings.NewReader(text)), ports, options)
	if err != nil {
		return err.Error()
	}
	in.Expect(map[Column]*Categories{{Input: ports[len(ports)-1].Name}: categories})
	batch, err := in.Next(1000)
	if err != nil {
		return err.Error()
	}
	for _, p := range ports {
		t := batch.Values(0)[p.Name].(*tensor.Tensor)
		parts = append(parts, fmt.Sprint(t.Dims(), strings.Join(literal.Texts(t), "|")))
	}
	if categories != nil {
		parts = append(parts, notes...)
	}
	return strings.Join(parts, " ")
}

func TestFormsOfOneTable(t *testing.T) {
	for name, text := range map[string]string{
		"clean":                 "a,b\n1234.5,-2\n0.125,4\n",
		"no header":             "1234.5,-2\n0.125,4",
		"mixed line ends":       "a,b\r1234.5,-2\r\n0.125,4\n",
		"Python on Windows":     "a,b\r\r\n1234.5,-2\r\r\n0.125,4\r\r\n",
		"tabs":                  "a\tb\n1234.5\t-2\n0.125\t4\n",
		"spaces":                "a b\n 1234.5   -2\n0.125 4\n",
		"numpy.savetxt":         "# a b\n1.2345e+03 -2.0e+00\n1.25e-01 4.0e+00\n",
		"decimal commas":        "1234,5;-2\n0,125;4\n",
		"quoted decimal commas": "a,b\n\"1234,5\",-2\n\"0,125\",4\n",
		"thousands points":      "a;b\n1.234,5;−2\n0,125;4\n",
		"thousands commas":      "a,b\n\"1,234.5\",-2\n.125,4\n",
		"thousands spaces":      "a;b\n1\u202f234,5;-2\n1,25E-1;4\n",
		"a title":               "Report, May 2024\n\na;b\n1234,5;-2\n0,125;4\n",
		"a padded title":        "Report,\nRows,2\n,\na,b\n1234.5,-2\n0.125,4\n",
		"a title and no header": "Report\n1234.5,-2\n0.125,4\n",
		"Excel's hint":          "sep=|\r\na|b\r\n1234.5|-2\r\n0.125|4\r\n",
		"empty rows and cells":  ",,\na,b,\n1234.5, -2 ,\n\n  \n\"0.125\", \"4\",\n,,\n",
		"an index from pandas":  ",a,b\n0,1234.5,-2\n1,0.125,4\n",
	} {
		if got := read(text, pair, Options{}); got != "[2 2]1234.5|-2|0.125|4" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestColumnsFindTheirInputs(t *testing.T) {
	for _, c := range []struct {
		name, text string
		ports      []tenon.Port
		options    Options
		want       string
	}{
		{"by name", "note,CITY , Age\nx;y,Malmo\u0308,31.0\n,Rome,4e1\n", byColumn, Options{}, "[2 1]31|40 [2]Malmö|Rome"},
		{"below groups", "who,,where\nage,id,city\n31,1,Rome\n", byColumn, Options{}, "[1 1]31 [1]Rome"},
		{"by place", "31,Rome\n40,Oslo\n", byColumn, Options{}, "[2 1]31|40 [2]Rome|Oslo"},
		{"chosen", "id,b,a\nr1,2,1\n", pair, Options{Columns: []string{"A", "2"}}, "[1 2]1|2"},
		{"all but the kept", "id,2019,2020\n7,1,2\n", pair, Options{Keep: []string{"id"}}, "[1 2]1|2"},
		{"gaps", "NA,1\n2,\n", pair, Options{}, "[2 2]NaN|1|2|NaN"},
		{"a last column of gaps", "1,\n2,\n", pair, Options{}, "[2 2]1|NaN|2|NaN"},
		{"a first row of one id", "r1,,\nr2,1,2\n", pair, Options{Keep: []string{"1"}}, "[2 2]NaN|NaN|1|2"},
		{"a later row settles the mark", "1,234;1\n0,5;2\n", pair, Options{}, "[2 2]1.234|1|0.5|2"},
		{"a flag settles it", "1.234;1\n", pair, Options{Dialect: Dialect{Decimal: ','}}, "[1 2]1234|1"},
		{"points between commas", "1.234,1\n", pair, Options{}, "[1 2]1.234|1"},
		{"text under its name", "Text\nred; blue\ngreen\n", words, Options{}, "[2]red; blue|green"},
		{"a space between thousands", "1 234\n5 678\n", []tenon.Port{port("x", tensor.Int32, -1, 1)}, Options{}, "[2 1]1234|5678"},
		{"text alone", "red\ngreen\n", words, Options{Dialect: Dialect{Header: new(false)}}, "[2]red|green"},
		{"a counting header", "0,1\n5,6\n", pair, Options{Dialect: Dialect{Header: new(true)}}, "[1 2]5|6"},
		{"an image in a row", "1,2,3,4\n", []tenon.Port{port("x", tensor.Uint8, -1, 1, 2, -1)}, Options{}, "[1 1 2 2]1|2|3|4"},
		{"no batch axis", "1,2,3,4\n", []tenon.Port{port("x", tensor.Uint8, 2, 2)}, Options{}, "[2 2]1|2|3|4"},
		{"an empty row", "a,b\n1,2\n,\n\n,\n3,4\n,\n", pair, Options{}, "[4 2]1|2|NaN|NaN|NaN|NaN|3|4"},
		{"an empty first row", "a,b\n,\n3,4\n", pair, Options{}, "[2 2]NaN|NaN|3|4"},
		{"empty rows that are skipped", "a,b\n1,2\n,\n3,4\n", pair, Options{Dialect: Dialect{EmptyRows: new(false)}}, "[2 2]1|2|3|4"},
		{"pandas' gaps in one column", "a\n\"\"\n1\n\"\"\n2\n\"\"\n\n", single, Options{}, "[5 1]NaN|1|NaN|2|NaN"},
		{"those with no header", "\"\"\n1\n", single, Options{}, "[2 1]NaN|1"},
		{"a spreadsheet's gaps in one column", "a\n1\n\n2\n\n", single, Options{Dialect: Dialect{EmptyRows: new(true)}}, "[3 1]1|NaN|2"},
		{"one column from Python on Windows", "a\r\r\n1\r\r\n2\r\r\n", single, Options{}, "[2 1]1|2"},
		{"spaces in quotes", "age,city\n1,\" a \"\n2, b \n3, \"c\" \n", byColumn, Options{}, "[3 1]1|2|3 [3] a |b|c"},
		{"quotes as text", "city,age\n12\" pipe,1\n\"Big\" Joe,2\n\"3\"\",\n4\",3\n5\",4\n", byColumn, Options{}, "[4 1]1|2|3|4 [4]12\" pipe|\"Big\" Joe|3\",\n4|5\""},
		{"numbers in a quoted cell", "age;city\n1;\"1,2,3,4\"\n2;\"5,6,7,8\"\n", byColumn, Options{}, "[2 1]1|2 [2]1,2,3,4|5,6,7,8"},
		{"an id and gaps", "A1,NA,NA\nA2,1,2\n", pair, Options{Keep: []string{"1"}}, "[2 2]NaN|NaN|1|2"},
		{"an id like the input's name", "x,NA,NA\ny,1,2\n", pair, Options{Keep: []string{"1"}}, "[2 2]NaN|NaN|1|2"},
		{"a column named NA", "id,NA,EU\nA2,1,2\n", pair, Options{Keep: []string{"1"}}, "[1 2]1|2"},
		{"months", "2024-01,2024-02\n1,2\n", pair, Options{}, "[1 2]1|2"},
		{"infinities first", "inf,-inf\n1,2\n", pair, Options{}, "[2 2]+Inf|-Inf|1|2"},
		{"years throughout", "1990,2024\n1985,2001\n", pair, Options{}, "[2 2]1990|2024|1985|2001"},
		{"an id of Total", "id,a,b\nShell,1,2\nBP,3,0\nTotal,4,7\nEni,1,1\nTotal,5,6\n", pair, Options{Keep: []string{"id"}}, "[5 2]1|2|3|0|4|7|1|1|5|6"},
		{"Total below scores that sum to 0", "id,a,b\np,100,100\nq,-100,-100\nTotal,1,1\n", pair, Options{Keep: []string{"id"}}, "[3 2]100|100|-100|-100|1|1"},
		{"a line is a vector", "1,2,3\n", []tenon.Port{port("x", tensor.Uint8, -1)}, Options{}, "[3]1|2|3"},
	} {
		if got := read(c.text, c.ports, c.options); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestDoubtsAndMistakesAreNamed(t *testing.T) {
	for _, c := range []struct {
		text  string
		ports []tenon.Port
		want  string
	}{
		{"\n\n", pair, "the file is empty"},
		{"a,b\n", pair, "a header and no rows"},
		{"a;b\n1,234;5\n", pair, "line 2, column a: 1,234 may have a decimal mark or a mark between thousands"},
		{"a;b\n1.234;5\n", pair, "1.234 may have a decimal mark"},
		{"a;b\n1,5;2.5\n", pair, "column b: got 2.5, but the file's decimal mark is ','"},
		{"a,b\n5%,$3\n", pair, `only text, such as ["5%" "$3"]`},
		{"0,1\n5,6\n", pair, "counts from 0, so line 1 may be the header"},
		{"2023,2024\n1,2\n", pair, "has years, so line 1 may be the header"},
		{"Sales\n2024;2020;2019\n1,5;2;3\n", anyWidth, "has years, so line 2"},
		{"2023,2024\n1950,2010\n1999,2050\n", pair, "has years"},
		{"id,2023,2024\n7,1,2\n", anyWidth, "has years"},
		{`"5","10"` + "\n5,7\n3,9\n", pair, "has its numbers in quotes"},
		{"2024\n1\n2\n", single, "has years"},
		{"0\n0.0\n1.5\n", single, "unlike those below"},
		{"1,2\n0.5,0.25\n1.5,2.0\n", pair, "unlike those below"},
		{"202311,202312\n5,6\n7,3\n", pair, "unlike those below"},
		{"7157,672,1956\n0.5,1.5,2.0\n1.0,3.5,0.1\n", anyWidth, "unlike those below"},
		{"400,410,420\n512,388,401\n", anyWidth, "even steps"},
		{"A1,NA\nA2,1\n", byColumn, `start with ["NA"], so line 1 may be`},
		{"A1,?,-\nA2,1,2\n", anyWidth, "line 1 may be"},
		{"A1,#DIV/0!,5%\nA2,1,2\n", anyWidth, "line 1 may be"},
		{"A1,lost,lost\nA2,1,2\n", anyWidth, "line 1 may be"},
		{"oops,Rome\n1,Rome\n", byColumn, `"Rome" comes again`},
		{"a\n1\n\n2\n", single, "line 3 is blank"},
		{"city,age\nRome,1\n,\nOslo,2\n", byColumn, "--empty-rows skip"},
		{"city,age\n\"Rome,1\n\"Oslo\",2\n", byColumn, "line 2 opens a quote that line 3 closes"},
		{"city,age\nRome,1\nOslo,2\nSum:,3\n\n", byColumn, "holds the totals"},
		{"red\ngreen\n", words, "line 1 may be the header or a row of data"},
		{"a,b\r\n1,2\r\n3\r\n4,5\r\n", pair, `line 3 has the cells ["3"], want 2`},
		{"a,b\n1,2\n3,4,5\n6,7\n", pair, "line 3 has the cells"},
		{"a,b\nkg,m\n1,2\n", pair, `line 2, column a: got "kg", want a number`},
		{"1,oops\nbad,worse\n3,4\n", pair, `got "oops"`},
		{"oops,2\n3,4\n", pair, `line 1, column 1: got "oops"`},
		{"a,b\n1,2\n0x10,4\n", pair, `got "0x10"`},
		{"a,b\n1,2\n\"3,4\n", pair, "line 3"},
		{"a,b,c\n1,2,3\n", pair, `takes 2 values a row, but got 3; the header has ["a" "b" "c"]`},
		{"age,town\n1,Rome\n", byColumn, `no column is named "city"`},
		{"age,City,CITY\n1,Rome,Oslo\n", byColumn, `two columns are named "city"`},
		{"city,age\nRome,1.5\n", byColumn, "got 1.5, want a whole number that fits int32"},
		{"city,age\nRome,\n", byColumn, `got "", want a number`},
		{"city,age\nRome,1\nTotal,1\n", byColumn, "line 3 starts with \"Total\""},
	} {
		if got := read(c.text, c.ports, Options{}); !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestCellsBecomeTheCategoriesThatTheModelKnows(t *testing.T) {
	known := []string{" State-gov", "female", "1", "02134", "2.5", "Malmo\u0308", "US", "us", " a", "a", "nan", "None", "9007199254740993"}
	for cell, want := range map[string]string{
		`" State-gov"`: " State-gov", " State-gov": " State-gov", "State-gov": " State-gov", "Female": "female", "female\u00a0": "female",
		"1.0": "1", `"1,0"`: "1", "+1": "1", "2134": "02134", "2.50": "2.5", "Malmö": "Malmo\u0308", "US ": "US", " a": " a", "a": "a",
		"": "nan", "NA": "nan", "None": "None",
		"Us": `line 2, column city: got "Us", which may be any of the model's ["US" "us"]`,
		"-1": "does not know", "10": "does not know", `"1,000"`: "does not know", "9007199254740992": "does not know",
		"woman": `line 2, column city: the model does not know "woman", only [" State-gov" "female" "1"`,
	} {
		got := readKnowing(&Categories{Known: known}, "age,city\n7,"+cell+"\n", byColumn, Options{})
		if got != "[1 1]7 [1]"+want && (!strings.HasPrefix(got, "line") || !strings.Contains(got, want) || slices.Contains(known, want)) {
			t.Errorf("%q: got %q, want %q", cell, got, want)
		}
	}
}

func TestUnknownCategoriesStopOrAreCounted(t *testing.T) {
	const (
		text    = "x\n1.0\n3\n0.1\nNA\n4\n"
		stopped = `line 3, column x: the model does not know "3", only ["1" "0.1" "NaN"]`
		cure    = "; --unknown score gives it to the model all the same"
		counted = `[5 1]1|3|0.1|NaN|4 column x: values that the model does not know: 2, the first "3" on line 3; it knows ["1" "0.1" "NaN"]`
	)
	for _, c := range []struct {
		others Others
		flag   *bool
		want   string
	}{
		{Misread, nil, stopped + cure}, {Misread, new(true), counted}, {Tolerated, nil, counted}, {Tolerated, new(false), stopped}, {Fails, new(true), stopped},
	} {
		if got := readKnowing(&Categories{[]string{"1", "0.1", "NaN"}, c.others}, text, single, Options{Unknown: c.flag}); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestReadsOnlyAsFarAsItMust(t *testing.T) {
	text := strings.NewReader(strings.Repeat("1,2\n", 1e6))
	in, err := Open(text, pair, Options{})
	if err == nil {
		_, err = in.Next(500)
	}
	if read, _ := text.Seek(0, io.SeekCurrent); err != nil || read > 1<<16 {
		t.Errorf("read %d bytes for 500 rows (%v)", read, err)
	}
}

func TestTextIsNoFormula(t *testing.T) {
	for cell, want := range map[string]string{"=1+1": "'=1+1", "@SUM(A1)": "'@SUM(A1)", "-2+A1": "'-2+A1", "\t+A1": "'\t+A1", "-2.5": "-2.5", "a=b": "a=b", "": ""} {
		if got := Text(cell); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Title\n,a,b\n0,\"1,5\",2\nTotal,3,4")
	f.Add("sep=;\ncity;age\nRome;1.000")
	f.Fuzz(func(t *testing.T, text string) {
		for _, ports := range [][]tenon.Port{pair, byColumn, words, single, anyWidth} {
			if read(text, ports, Options{}) == "" {
				t.Error("got neither values nor an error")
			}
		}
	})
}
