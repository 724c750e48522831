package command

import (
	"strconv"
	"time"
)

// duration gives a time to three digits or so.
func duration(d time.Duration) string {
	x, unit := d.Seconds()*1e6, "µs"
	for _, next := range []string{"ms", "s"} {
		if x >= 999.5 {
			x, unit = x/1000, next
		}
	}
	decimals := 0
	for limit := 99.95; x < limit && decimals < 2; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(x, 'f', decimals, 64) + " " + unit
}
