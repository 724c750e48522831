package model

import (
	"math"
	"strconv"
	"strings"
)

// parseScore rounds twice, as the reference's JSON parser does: the digits, and then their quotient by a power of ten.
// The last bit matters, since it breaks the tie between "." + ".." and ".." + ".".
func parseScore(number string) (float64, error) {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	digits, err := strconv.ParseUint(whole+fraction, 10, 64)
	if err != nil || len(fraction) > 22 {
		return strconv.ParseFloat(number, 64)
	}
	score := float64(digits) / math.Pow10(len(fraction))
	if number[0] == '-' {
		return -score, nil
	}
	return score, nil
}
