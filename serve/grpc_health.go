package serve

import (
	"net/http"
	"slices"
	"time"

	"github.com/tenon/tenon/serve/internal/message"
)

// healthPoll is how often a watcher's status is looked at, since a device does not announce its loss.
const healthPoll = time.Second

// healthServices are those that gRPC's health check knows. The empty name is the whole server.
var healthServices = []string{"", inferenceService}

type healthRequest struct {
	Service string `pb:"service,1"`
}

type health struct {
	Status int `pb:"status,1"`
}

var serving, notServing, serviceUnknown = health{1}, health{2}, health{3}

func (s *Server) healthOf(service string) health {
	switch {
	case !slices.Contains(healthServices, service):
		return serviceUnknown
	case s.unready() != nil:
		return notServing
	}
	return serving
}

func (s *Server) checkHealth(request healthRequest) (health, error) {
	h := s.healthOf(request.Service)
	if h == serviceUnknown {
		return h, refuse(http.StatusNotFound, "there is no service %.200q, want one of %q", request.Service, healthServices)
	}
	return h, nil
}

type healthEntry struct {
	Service string `pb:"key,1"`
	Health  health `pb:"value,2"`
}

type healthList struct {
	Statuses []healthEntry `pb:"statuses,1"`
}

func (s *Server) listHealth(struct{}) (list healthList, err error) {
	for _, service := range healthServices {
		list.Statuses = append(list.Statuses, healthEntry{service, s.healthOf(service)})
	}
	return list, nil
}

// watchHealth sends the status, and then each change, until the server stops.
func (c *call) watchHealth() error {
	var request healthRequest
	if err := c.readSmall(&request); err != nil {
		return err
	}
	stopping, release := c.beginStream()
	defer release()
	var sent health
	for {
		now, stopped := c.healthOf(request.Service), stopping.Err() != nil
		if stopped && now == serving {
			now = notServing
		}
		if now != sent {
			if err := c.writeNow(message.Marshal(now)); err != nil {
				return err
			}
		}
		if stopped {
			return errStopping
		}
		sent = now
		select {
		case <-c.r.Context().Done():
			return c.r.Context().Err()
		case <-stopping.Done():
		case <-time.After(healthPoll):
		}
	}
}
