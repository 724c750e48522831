package train

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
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
	const shown = 5
	if len(names) == 0 {
		return fmt.Errorf("%q matches nothing, as the loss depends on no weight of floats", entry)
	}
	distances := map[string]int{}
	for _, name := range names {
		distances[name] = distance(entry, name)
	}
	nearest := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	return fmt.Errorf("%q matches nothing that the loss depends on; the nearest names are %q", entry, nearest[:min(len(nearest), shown)])
}

// distance counts the bytes to add, drop or change for a pattern to match a name.
func distance(pattern, name string) int {
	costs := make([]int, len(name)+1)
	for i := range costs {
		costs[i] = i
	}
	for _, c := range []byte(pattern) {
		diagonal := costs[0]
		if c != '*' {
			costs[0]++
		}
		for i := 1; i < len(costs); i++ {
			best := min(costs[i], costs[i-1])
			if c == name[i-1] {
				best = min(best+1, diagonal)
			} else if c != '*' {
				best = min(best, diagonal) + 1
			}
			diagonal, costs[i] = costs[i], best
		}
	}
	return costs[len(name)]
}
