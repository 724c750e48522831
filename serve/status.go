package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenon/tenon"
	"github.com/tenon/tenon/backend"
	"github.com/tenon/tenon/scheduler"
	"github.com/tenon/tenon/serve/internal/budget"
	"github.com/tenon/tenon/serve/internal/queue"
	"github.com/tenon/tenon/serve/internal/rpc"
)

// refusal is an error with its status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func (r refusal) Unwrap() error { return r.error }

func statusOf(err error) int {
	switch r, refused := errors.AsType[refusal](err); {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, budget.ErrFull), errors.Is(err, queue.ErrOverloaded), errors.Is(err, tenon.ErrClosed), errors.Is(err, backend.ErrDeviceLost):
		return http.StatusServiceUnavailable
	case errors.Is(err, budget.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case refused:
		return r.status
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case errors.Is(err, context.Canceled):
		return statusClientLeft
	case errors.As(err, new(*tenon.InputError)):
		return http.StatusBadRequest
	case errors.Is(err, scheduler.ErrPanic):
		return http.StatusInternalServerError
	case errors.As(err, new(*tenon.NodeError)), errors.As(err, new(*tenon.LimitError)):
		return http.StatusUnprocessableEntity
	}
	return http.StatusInternalServerError
}

// codeOf is [statusOf] for gRPC.
func codeOf(err error) rpc.Code {
	switch statusOf(err) {
	case http.StatusOK:
		return rpc.OK
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return rpc.InvalidArgument
	case http.StatusUnauthorized:
		return rpc.Unauthenticated
	case http.StatusForbidden:
		return rpc.PermissionDenied
	case http.StatusNotFound:
		return rpc.NotFound
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return rpc.DeadlineExceeded
	case http.StatusRequestEntityTooLarge:
		return rpc.ResourceExhausted
	case http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType, http.StatusNotImplemented:
		return rpc.Unimplemented
	case statusClientLeft:
		return rpc.Canceled
	case http.StatusServiceUnavailable:
		return rpc.Unavailable
	}
	return rpc.Internal
}
