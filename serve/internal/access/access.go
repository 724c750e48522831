// Package access reads a server's API keys and its certificate. No error of it shows a key.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText returns a file as UTF-8 with no byte order mark. Windows PowerShell writes UTF-16.
func readText(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// Keys holds the hashes of API keys, which all have one length.
type Keys [][sha256.Size]byte

// ReadKeys reads a file that has a key on each line, apart from blank lines and those that start with #.
func ReadKeys(name string) (Keys, error) {
	text, err := readText(name)
	if err != nil {
		return nil, fmt.Errorf("reading the API keys: %w", err)
	}
	var keys Keys
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		key := strings.TrimSpace(line)
		if key == "" || key[0] == '#' {
			continue
		}
		if fault := faultOf(key); fault != "" {
			return nil, fmt.Errorf("line %d of %s %s, want one API key and nothing else", i+1, name, fault)
		}
		keys = append(keys, sha256.Sum256([]byte(key)))
	}
	if keys == nil {
		return nil, fmt.Errorf("%s has no API key, want one on each line", name)
	}
	return keys, nil
}

// assignment matches no base64, which has = only at its end.
var assignment = regexp.MustCompile(`^\w+=+[^=]`)

// faultOf says why a line may not be the key that its writer meant.
func faultOf(line string) string {
	switch {
	case strings.ContainsAny(line, " \t,"):
		return "has a space or a comma within it"
	case strings.ContainsAny(line, `"'`):
		return "has a quote"
	case strings.ContainsFunc(line, func(c rune) bool { return c < ' ' || c > '~' }):
		return "has a character that is not printable ASCII"
	case assignment.MatchString(line):
		return "has the form NAME=VALUE"
	}
	return ""
}

// Admit reports whether an Authorization header has one of the keys. Its time does not depend on what they are.
func (keys Keys) Admit(authorization string) bool {
	scheme, key, _ := strings.Cut(authorization, " ")
	given, matches := sha256.Sum256([]byte(strings.TrimSpace(key))), 0
	for i := range keys {
		matches |= subtle.ConstantTimeCompare(keys[i][:], given[:])
	}
	return matches == 1 && strings.EqualFold(scheme, "Bearer")
}

// ReadCertificate reads a chain of certificates and its private key, both in PEM.
func ReadCertificate(chainFile, keyFile string) (*tls.Certificate, error) {
	chain, err := readText(chainFile)
	if err != nil {
		return nil, fmt.Errorf("reading the TLS certificate: %w", err)
	}
	key, err := readText(keyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the TLS key: %w", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("the certificate in %s and the key in %s: %w", chainFile, keyFile, err)
	}
	return &certificate, nil
}
