package clock

import (
	"testing"
	"time"
)

func TestTheClockIsFineAndAllocatesNothing(t *testing.T) {
	least := time.Hour // of so many steps, some are not interrupted
	allocations := testing.AllocsPerRun(100, func() {
		start, step := Now(), time.Duration(0)
		for step == 0 {
			step = Since(start)
		}
		least = min(least, step)
	})
	if least < 0 || least > 100*time.Microsecond || allocations > 0 {
		t.Errorf("the least step is %v, with %v allocations", least, allocations)
	}
}
