// Package awsapi is what the providers on AWS share: settings and typed errors.
package awsapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/redact"
)

// CallTimeout bounds one call of a provider. The SDK has no deadline of its own.
const CallTimeout = 30 * time.Second

// ErrEmptyReply is a success that holds nothing, as from a proxy in the way.
var ErrEmptyReply = errors.New("the reply lacks the settings that were asked for")

// Load reads the SDK's usual settings, with the region of a provider's table. It makes no call.
func Load(ctx context.Context, table config.Provider, region string) (aws.Config, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region))
	if err != nil {
		return aws.Config{}, fmt.Errorf("load the AWS settings: %w", redact.Error(err))
	}
	if settings.Region == "" {
		return aws.Config{}, fmt.Errorf("no AWS region is set: add region to [%s], or set AWS_REGION", table)
	}
	return settings, nil
}

// TryOnce turns the SDK's retries off, for a client that writes. If a first
// attempt took effect and a second was refused, the refusal would wrongly say
// that nothing happened.
func TryOnce(settings aws.Config) aws.Config {
	settings.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	settings.RetryMaxAttempts = 0
	return settings
}

// serviceError shortens an SDK error to the service's own words. They hold no
// request id, so a failure that goes on reads the same each time and is logged once.
type serviceError struct{ smithy.APIError }

func (e serviceError) Error() string { return e.ErrorCode() + ": " + e.ErrorMessage() }
func (e serviceError) Unwrap() error { return e.APIError }

// Faults are the kinds of one service's error codes, beyond those that all share.
type Faults map[string]fleet.Fault

// Explain says what failed, and makes it a *fleet.Error if the service refused it.
func (f Faults) Explain(doing string, err error) error {
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return fmt.Errorf("%s: %w", doing, redact.Error(err))
	}
	err = fmt.Errorf("%s: %w", doing, redact.Error(serviceError{answer}))
	switch answer.ErrorCode() {
	case "Throttling", "ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded":
		return fleet.Refuse(fleet.Throttled, "%w", err)
	case "ResourceNotFoundException":
		return fleet.Refuse(fleet.NotFound, "%w (check the name and the region)", err)
	case "AccessDenied", "AccessDeniedException", "UnauthorizedOperation":
		return fleet.Refuse(fleet.Denied, "%w (check the IAM policy, and the name and region)", err)
	case "UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException",
		"InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken", "AuthFailure":
		return fleet.Refuse(fleet.Denied, "%w (check the AWS credentials and the clock)", err)
	}
	if fault, known := f[answer.ErrorCode()]; known {
		return &fleet.Error{Fault: fault, Err: err}
	}
	return err
}

// EachPage calls page with the token of the last, until there is none. The SDK's
// paginators would keep all of a client's operations in the binary.
func EachPage(page func(token *string) (next *string, err error)) error {
	for token := (*string)(nil); ; {
		next, err := page(token)
		if err != nil || next == nil || *next == "" {
			return err
		}
		if token != nil && *token == *next {
			return errors.New("the reply repeats its page")
		}
		token = next
	}
}
