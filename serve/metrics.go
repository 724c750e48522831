package serve

import (
	"net/http"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/serve/internal/budget"
	"github.com/tenon/tenon/serve/internal/metrics"
)

// instruments are a server's metrics. Their labels name only models that it has, so a client cannot add series.
type instruments struct {
	memory                                     *budget.Budget
	modelMemory                                *tenon.Budget
	requests, inHand, sequences, reloads       *metrics.Family
	requestTime, queueTime, runTime, batchSize *metrics.Family
}

func newInstruments(memory *budget.Budget, modelMemory *tenon.Budget) *instruments {
	seconds := []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}
	return &instruments{
		memory:      memory,
		modelMemory: modelMemory,
		sequences:   metrics.Gauge("tenon_sequences", "Sequences that are live."),
		requests:    metrics.Counter("tenon_requests_total", "Inference requests, by status."),
		inHand:      metrics.Gauge("tenon_requests_in_flight", "Requests that are admitted and not yet answered."),
		reloads:     metrics.Counter("tenon_reloads_total", "Tries to load a model again, by result."),
		requestTime: metrics.Histogram("tenon_request_duration_seconds", "Time from a successful request's header to its response.", seconds...),
		queueTime:   metrics.Histogram("tenon_queue_duration_seconds", "Time that a request waits for its run.", seconds...),
		runTime:     metrics.Histogram("tenon_run_duration_seconds", "Time of one run of the model.", seconds...),
		batchSize:   metrics.Histogram("tenon_batch_requests", "Requests that are run together.", 1, 2, 4, 8, 16, 32, 64, 128, 256),
	}
}

// start makes a model's series exist before their first event, which a rate would miss.
func (m *instruments) start(model metrics.Labels) {
	m.requests.Add(model.With("code", "200"), 0)
	m.inHand.Add(model, 0)
	m.reloads.Add(model.With("result", "success"), 0)
	m.reloads.Add(model.With("result", "failure"), 0)
	m.reloads.Add(model.With("result", "waiting"), 0)
	m.sequences.Add(model, 0)
}

func (m *instruments) write(w http.ResponseWriter, _ *http.Request) error {
	held := metrics.Gauge("tenon_request_bytes", "Memory that the requests in hand hold.")
	held.Add("", float64(m.memory.Held()))
	models, usage := metrics.Gauge("tenon_model_bytes", "Memory that the models hold, by kind."), m.modelMemory.Usage()
	for kind, bytes := range map[string]int64{"weights": usage.Weights, "arenas": usage.Arenas, "states": usage.States} {
		models.Add(metrics.Labels("").With("kind", kind), float64(bytes))
	}
	var text []byte
	for _, family := range []*metrics.Family{m.requests, m.inHand, held, models, m.sequences, m.reloads, m.requestTime, m.queueTime, m.runTime, m.batchSize} {
		text = family.AppendTo(text)
	}
	w.Header().Set("Content-Type", metrics.ContentType)
	_, _ = w.Write(text) // if it fails, there is nobody to tell
	return nil
}
