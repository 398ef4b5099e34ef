// Package gcpapi is what the providers on Google Cloud share: endpoints and typed errors.
package gcpapi

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"scalerd/internal/fleet"
	"scalerd/internal/redact"
)

// CallTimeout bounds one call of a provider.
const CallTimeout = 30 * time.Second

// ErrEmptyReply is a success that holds nothing.
var ErrEmptyReply = errors.New("the reply lacks the settings that were asked for")

// Endpoint returns the URL that gcloud's variable sets for a service, or "".
func Endpoint(service string) string { return os.Getenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_" + service) }

// NoClient explains an error from making a client.
func NoClient(err error) error {
	return fmt.Errorf("find Google Cloud credentials: %w; set GOOGLE_APPLICATION_CREDENTIALS, or give this machine a service account", err)
}

// Explain says what failed, and makes it a *fleet.Error if Google refused it.
func Explain(doing string, err error) error {
	var fault fleet.Fault
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		fault, err = httpFault(answer), fmt.Errorf("HTTP %d: %s", answer.Code, answer.Message)
	} else if answer, ok := status.FromError(err); ok {
		fault, err = rpcFaults[answer.Code()], fmt.Errorf("%s: %s", answer.Code(), answer.Message())
	}
	switch err = fmt.Errorf("%s: %w", doing, redact.Error(err)); fault {
	case "":
		return err
	case fleet.Denied:
		return fleet.Refuse(fault, "%w (check the credentials and their IAM role)", err)
	case fleet.NotFound:
		return fleet.Refuse(fault, "%w (check the name, the project and the location)", err)
	default:
		return &fleet.Error{Fault: fault, Err: err}
	}
}

var rpcFaults = map[codes.Code]fleet.Fault{
	codes.InvalidArgument:    fleet.Invalid,
	codes.NotFound:           fleet.NotFound,
	codes.PermissionDenied:   fleet.Denied,
	codes.Unauthenticated:    fleet.Denied,
	codes.ResourceExhausted:  fleet.Throttled,
	codes.FailedPrecondition: fleet.Conflict,
	codes.Aborted:            fleet.Changed, // a stale etag
}

// httpFault goes by the reason first: Compute Engine sends 403 for rate limits and quotas too.
func httpFault(e *googleapi.Error) fleet.Fault {
	because := func(reasons ...string) bool {
		return slices.ContainsFunc(e.Errors, func(item googleapi.ErrorItem) bool { return slices.Contains(reasons, item.Reason) })
	}
	switch {
	case e.Code == http.StatusTooManyRequests, because("rateLimitExceeded", "userRateLimitExceeded"):
		return fleet.Throttled
	case because("quotaExceeded"):
		return fleet.Quota
	case e.Code == http.StatusConflict, because("resourceNotReady"):
		return fleet.Conflict
	case e.Code == http.StatusPreconditionFailed:
		return fleet.Changed
	case e.Code == http.StatusUnauthorized, e.Code == http.StatusForbidden:
		return fleet.Denied
	case e.Code == http.StatusNotFound:
		return fleet.NotFound
	case e.Code == http.StatusBadRequest:
		return fleet.Invalid
	}
	return ""
}
