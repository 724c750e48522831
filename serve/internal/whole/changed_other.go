//go:build !unix && !windows

package whole

import "time"

func changed(string) (time.Time, bool) { return time.Time{}, false }
