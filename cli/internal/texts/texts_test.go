package texts

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/cli/internal/table"
)

func TestRead(t *testing.T) {
	yes := true
	tests := []struct {
		name    string
		format  Format
		options table.Options
		file    string
		want    string // each text's place, parts and kept values; and then the start of any error
	}{
		{name: "any line ends", format: Lines, file: "a\r\n b \rc", want: `line 1 ["a"]; line 2 [" b "]; line 3 ["c"]; `},
		{name: "a blank line is a text, but not at the end", format: Lines, file: "\n \na\n\t\n\n", want: `line 1 [""]; line 2 [" "]; line 3 ["a"]; `},
		{name: "no lines", format: Lines},
		{name: "lines that look like JSON", format: Lines, file: `"a"`, want: `line 1 ["\"a\""]; `},
		{name: "JSON with no format", file: `{"text": "a"}`, want: "line 1: this may be JSON"},
		{name: "a quotation with no format", file: `"No," he said`, want: `line 1 ["\"No,\" he said"]; `},
		{name: "UTF-16 with no mark", format: Lines, file: "a\x00\n\x00", want: "line 1: there is a zero byte"},
		{name: "not UTF-8", format: Lines, file: "a\n\xe9", want: `line 1 ["a"]; line 2: encoding: invalid UTF-8`},

		{name: "JSON Lines", format: JSONLines, file: `"a\n"` + "\n\n" + ` ["b", "c"]` + "\r\n\ufeff" + `{"text": "d", "n": 1}`,
			want: `line 1 ["a\n"]; line 3 ["b" "c"]; line 4 ["d"]; `},
		{name: "named fields", format: JSONLines, options: table.Options{Columns: []string{"q", "d"}, Keep: []string{"id"}},
			file: `{"d": "b", "id": 12345678901234567890, "q": "a"}`, want: `line 1 ["a" "b"] 12345678901234567890; `},
		{name: "a missing field", format: JSONLines, file: `{"body": "a"}`, want: `line 1: there is no field "text", only ["body"]`},
		{name: "null is no text", format: JSONLines, file: `{"text": null}`, want: "line 1: got null, want a string"},
		{name: "a broken line", format: JSONLines, file: "\"a\"\nb", want: `line 1 ["a"]; line 2: invalid character`},
		{name: "an array", format: JSON, file: "\n[\"a\",\n{\"text\": \"b\"}]\n", want: `item 1 ["a"]; item 2 ["b"]; `},
		{name: "JSON Lines named .json", format: JSON, file: `{"text": "a"} {"text": "b"}`, want: `item 1 ["a"]; item 2 ["b"]; `},
		{name: "an array that is cut short", format: JSON, file: `["a"`, want: `item 1 ["a"]; the array does not end`},

		{name: "roles in any case", format: JSONLines, file: `[{"role": " User", "content": " A"}]`, want: `line 1 [] user:" A"; `},
		{name: "a mistyped role", format: JSONLines, file: `[{"role": "user.", "content": "a"}]`, want: `line 1: message 1 has the role "user."`},
		{name: "a message with no content", format: JSONLines, file: `[{"role": "user", "content": ""}, {"role": "user", "content": null}]`,
			want: `line 1: message 2 is {"role": "user", "content": null}, want`},
		{name: "a conversation in a field", format: JSONLines, options: table.Options{Columns: []string{"messages"}},
			file: `{"messages": [{"role": "user", "content": "a"}]}`, want: `line 1 [] user:"a"; `},

		{name: "a table", format: Table, options: table.Options{Keep: []string{"id"}}, file: "Export\n\nID;Text\n007;a, b, c\n8;\"d\n\"\"e\"\" \"\n",
			want: `line 4 ["a, b, c"] "007"; line 5 ["d\n\"e\" "] "8"; `},
		{name: "NA and numbers are texts", format: Table, file: "id,text\n1,NA\n2,1.50\n3,\n", want: `line 2 ["NA"]; line 3 ["1.50"]; line 4 [""]; `},
		{name: "the only column", format: Table, options: table.Options{Dialect: table.Dialect{Header: &yes}}, file: "review\n\"a, b\"\n", want: `line 2 ["a, b"]; `},
		{name: "the only column has other separators", format: Table, file: "text\na; b\nc; d\n", want: `line 2 has the cells ["a" "b"], but the header has 1`},
		{name: "commas that lack their quotes", format: Table, file: "id,text\n1,a, b\n2,c, d\n3,e, f\n", want: "line 2 has the cells"},
		{name: "one comma in the only column", format: Table, file: "text\na\nb, c\nd\n",
			want: `line 2 ["a"]; line 3 has the cells ["b" "c"], want 1 like the rest of the table; put a text that holds "," in quotes, or say --separator`},
		{name: "a title above the only column", format: Table, file: "Export\ntext\na\n", want: `line 2 has the name "text", so what is above it may be a title`},
		{name: "a header that may be a text", format: Table, file: "good\nbad\n", want: "the table has only text"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.options.Notes = func(string) {}
			var got strings.Builder
			failed := false
			for text, err := range Read(strings.NewReader(test.file), test.format, test.options) {
				if err != nil {
					failed = true
					got.WriteString(err.Error())
					continue
				}
				fmt.Fprintf(&got, "%s %q", text.Place, text.Parts)
				for _, m := range text.Messages {
					fmt.Fprintf(&got, " %s:%q", m.Role, m.Content)
				}
				for _, value := range text.Kept {
					fmt.Fprintf(&got, " %s", value)
				}
				got.WriteString("; ")
			}
			if got.String() != test.want && (!failed || strings.HasSuffix(test.want, "; ") || !strings.HasPrefix(got.String(), test.want)) {
				t.Errorf("got  %s\nwant %s", &got, test.want)
			}
		})
	}
}
