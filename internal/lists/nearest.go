package lists

import (
	"cmp"
	"maps"
	"slices"
)

// Nearest returns the few names that are nearest to a pattern, in which * stands for any text.
func Nearest(pattern string, names []string) []string {
	const shown = 5
	const longest = 256 // the time grows with the pattern's length
	pattern = pattern[:min(len(pattern), longest)]
	distances := map[string]int{}
	for _, name := range names {
		if name != "" {
			distances[name] = distance(pattern, name)
		}
	}
	nearest := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	return nearest[:min(len(nearest), shown)]
}

// distance counts the bytes to add, drop or change for a pattern to match a name.
func distance(pattern, name string) int {
	costs := Range(0, len(name)+1)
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
