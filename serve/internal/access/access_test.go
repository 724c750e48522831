package access

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestKeysAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("s3cret\r\nb64+/==\r\n")
	for text, want := range map[string]string{
		"s3cret\nb64+/==": "",
		"\ufeffs3cret\r\n\r\n# the second team\r\n  b64+/==\t\u00a0\r\n": "",
		"s3cret\rb64+/==\r": "",
		utf16:               "",

		"":                     "has no API key",
		"\ufeff\n# s3cret\n":   "has no API key",
		"a\ns3cret # ours":     "line 2 of",
		"s3cret,b":             "a comma",
		`"s3cret"`:             "has a quote",
		"API_KEY=s3cret":       "NAME=VALUE",
		"s3cret\u200b":         "not printable ASCII",
		"s\x003\x00c\x00r\x00": "not printable ASCII",
	} {
		name := filepath.Join(t.TempDir(), "keys")
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		keys, err := ReadKeys(name)
		if want != "" {
			if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
				t.Errorf("%q: got %v, want %s", text, err, want)
			}
		} else if len(keys) != 2 || !keys.Admit("Bearer s3cret") || !keys.Admit("Bearer b64+/==") || keys.Admit("Bearer ") {
			t.Errorf("%q: got %d keys, and %v", text, len(keys), err)
		}
	}
}
