package config

import "fmt"

// PrependScheme says which words Metaspace starts with its replacement for a space.
type PrependScheme string

// The schemes, as the file spells them.
const (
	Always PrependScheme = "always"
	First  PrependScheme = "first"
	Never  PrependScheme = "never"
)

// PrependScheme returns the scheme of a Metaspace pre-tokenizer or decoder. Older files have add_prefix_space instead.
func (p *Part) PrependScheme() PrependScheme {
	addPrefixSpace := true
	p.Optional("add_prefix_space", &addPrefixSpace)
	scheme := Never
	if addPrefixSpace {
		scheme = Always
	}
	p.Optional("prepend_scheme", &scheme)
	switch {
	case scheme != Always && scheme != First && scheme != Never:
		p.Fail(fmt.Errorf("prepend_scheme is %q, want always, first or never", scheme))
	case scheme != Never && !addPrefixSpace:
		p.Fail(fmt.Errorf("prepend_scheme is %q, but add_prefix_space is false", scheme))
	}
	return scheme
}
