package standin

import (
	"net/http"
	"strings"
	"testing"
)

// Setenv puts settings in this process's environment until the test ends.
func Setenv(t testing.TB, env []string) {
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// AWSError is an error as AWS's REST services send it.
func AWSError(status int, kind, message string) Reply {
	return Reply{Status: status, ErrorType: kind, Body: struct {
		Message string `json:"message"`
	}{message}}
}

// AWSRefusal is how those services deny or throttle a call.
func AWSRefusal(trouble Trouble) Reply {
	if trouble == Denied {
		return AWSError(http.StatusForbidden, "AccessDeniedException", "not authorized to perform this action")
	}
	return AWSError(http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests")
}
