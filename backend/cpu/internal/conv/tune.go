package conv

import (
	"os"
	"strconv"
)

func tune(name string, otherwise int) int {
	if n, err := strconv.Atoi(os.Getenv("T_" + name)); err == nil {
		return n
	}
	return otherwise
}
