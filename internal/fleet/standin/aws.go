package standin

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

// AWSEnv points every AWS SDK client at a stand-in, and away from any real account.
func AWSEnv(url, region string) []string {
	env := []string{
		"AWS_ENDPOINT_URL=" + url,
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_REGION=" + region,
		"AWS_ACCESS_KEY_ID=dummy",
		"AWS_SECRET_ACCESS_KEY=dummy",
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
	for _, service := range []string{"PCS", "EC2", "PRICING", "AUTO_SCALING", "EKS", "BATCH"} {
		env = append(env, "AWS_ENDPOINT_URL_"+service+"="+url)
	}
	return env
}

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
