//go:build !unix

package whole

import "time"

func changed(string) (time.Time, bool) { return time.Time{}, false }
