package profile

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/operator"
)

// Trace returns events in Chrome's JSON trace format, which Perfetto opens.
func Trace(start time.Time, events []backend.Event) ([]byte, error) {
	type object = map[string]any
	const complete = "X" // an event with a start and a length, in microseconds
	list := []object{}
	for _, e := range events {
		list = append(list, object{
			"name": e.Operator, "cat": "step", "ph": complete, "pid": 1, "tid": 1,
			"ts": float64(e.Start.Sub(start)) / 1e3, "dur": float64(e.Duration) / 1e3,
			"args": object{
				"node": e.Node, "kernel": e.Kernel, "inputs": Types(e.In), "outputs": Types(e.Out),
				"operations": e.Operations, "bytes": e.Bytes,
			},
		})
	}
	return json.Marshal(object{"traceEvents": list, "displayTimeUnit": "ns"})
}

// Types lists the values that are present, with no dtype for float32.
func Types(values []operator.Info) string {
	var list []string
	for _, v := range values {
		if v.Present() {
			list = append(list, strings.TrimPrefix(v.String(), "float32"))
		}
	}
	return strings.Join(list, " ")
}
