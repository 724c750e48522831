package train

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/lists"
)

// readers has, by weight, the names of the nodes that read it. Exporters often keep only those meaningful.
type readers map[string][]string

func (s survey) readers() readers {
	r := readers{}
	for name, v := range s.named {
		for _, n := range v.Readers() {
			r[name] = append(r[name], n.Name)
		}
	}
	return r
}

// match returns the names that some entry chooses: a pattern among common, and a name also among rare.
func (r readers) match(entries, common, rare []string) (map[string]bool, error) {
	chosen := map[string]bool{}
	for _, entry := range entries {
		if slices.Contains(common, entry) || slices.Contains(rare, entry) {
			chosen[entry] = true
			continue
		}
		pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(entry), `\*`, ".*") + "$")
		if err != nil {
			return nil, fmt.Errorf("the pattern %q: %w", entry, err)
		}
		found := slices.DeleteFunc(slices.Clone(common), func(name string) bool {
			return !pattern.MatchString(name) && !slices.ContainsFunc(r[name], pattern.MatchString)
		})
		if len(found) == 0 {
			return nil, noMatch(entry, slices.Concat(common, rare))
		}
		for _, name := range found {
			chosen[name] = true
		}
	}
	return chosen, nil
}

func noMatch(entry string, names []string) error {
	if len(names) == 0 {
		return fmt.Errorf("%q matches nothing, as the loss depends on no weight of floats", entry)
	}
	return fmt.Errorf("%q matches nothing that the loss depends on; the nearest names are %q", entry, lists.Nearest(entry, names))
}
