package pattern

import (
	"strings"
	"unicode"
)

var ignoredInNames = strings.NewReplacer(" ", "", "_", "", "-", "")

func canonical(name string) string { return strings.ToLower(ignoredInNames.Replace(name)) }

// property returns the characters of \p{name}: a POSIX class, general category, script or binary property.
func property(name string) (set, bool) {
	name = canonical(name)
	if s := derivedProperty(name); s != nil {
		return s, true
	}
	for alias, category := range unicode.CategoryAliases {
		if canonical(alias) == name {
			return setOf(unicode.Categories[category]), true
		}
	}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts, unicode.Properties} {
		for key, table := range tables {
			if canonical(key) == name {
				return setOf(table), true
			}
		}
	}
	return nil, false
}

// derivedProperty returns the classes that package unicode has no single table for, or nil.
func derivedProperty(name string) set {
	switch name {
	case "any":
		return set{}.complement()
	case "ascii":
		return set{{0, unicode.MaxASCII}}
	case "alpha", "alphabetic":
		return setOf(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	case "alnum":
		return union(derivedProperty("alpha"), setOf(unicode.Nd))
	case "word":
		return union(derivedProperty("alnum"), setOf(unicode.M, unicode.Pc))
	case "upper", "uppercase":
		return setOf(unicode.Lu, unicode.Other_Uppercase)
	case "lower", "lowercase":
		return setOf(unicode.Ll, unicode.Other_Lowercase)
	case "space":
		return setOf(unicode.White_Space)
	case "blank":
		return union(setOf(unicode.Zs), single('\t'))
	case "posixpunct":
		return setOf(unicode.P, unicode.S)
	case "xdigit":
		return setOf(unicode.ASCII_Hex_Digit)
	case "graph":
		return setOf(unicode.White_Space, unicode.Cc, unicode.Cs, unicode.Cn).complement()
	case "print":
		return union(derivedProperty("graph"), setOf(unicode.Zs))
	}
	return nil
}

// shorthands are the properties behind \d, \h, \s and \w. Their capitals are the complements.
var shorthands = map[rune]string{'d': "digit", 'h': "xdigit", 's': "space", 'w': "word"}

// bareWord is \w outside brackets, where Oniguruma looks up Latin-1 in a table that counts ², ³, ¹, ¼, ½ and ¾.
func bareWord() set {
	return union(derivedProperty("word"), set{{'²', '³'}, {'¹', '¹'}, {'¼', '¾'}})
}
