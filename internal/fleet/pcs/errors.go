package pcs

import (
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pcs/types"
	"github.com/aws/smithy-go"

	"scalerd/internal/fleet"
)

var errEmptyReply = errors.New("the reply lacks the settings that were asked for")

// serviceError shortens an SDK error to PCS's own words. They hold no request
// id, so a failure that goes on reads the same each time and is logged once.
type serviceError struct{ smithy.APIError }

func (e serviceError) Error() string { return e.ErrorCode() + ": " + e.ErrorMessage() }
func (e serviceError) Unwrap() error { return e.APIError }

// explain says what failed, and makes it a *fleet.Error if PCS refused it.
func explain(doing string, err error) error {
	answer, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return fmt.Errorf("%s: %w", doing, err)
	}
	err = fmt.Errorf("%s: %w", doing, serviceError{answer})
	switch answer.ErrorCode() {
	case "ConflictException":
		return refusal(fleet.Conflict, "%w", err)
	case "ThrottlingException":
		return &fleet.Error{Fault: fleet.Throttled, RetryAfter: retryAfter(answer), Err: err}
	case "ServiceQuotaExceededException":
		return refusal(fleet.Quota, "%w (the max of all the cluster's groups must add up to no more than its size allows)", err)
	case "ResourceNotFoundException":
		return refusal(fleet.NotFound, "%w (check the name and the region)", err)
	case "AccessDeniedException":
		return refusal(fleet.Denied, "%w (check the IAM policy, and the cluster's name and region)", err)
	case "UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException":
		return refusal(fleet.Denied, "%w (check the AWS credentials and the clock)", err)
	case "ValidationException":
		return refusal(fleet.Invalid, "%w%s", err, invalidFields(answer))
	}
	return err
}

func retryAfter(err error) time.Duration {
	if throttled, ok := errors.AsType[*types.ThrottlingException](err); ok {
		return time.Duration(aws.ToInt32(throttled.RetryAfterSeconds)) * time.Second
	}
	return 0
}

func invalidFields(err error) (text string) {
	if invalid, ok := errors.AsType[*types.ValidationException](err); ok {
		for _, f := range invalid.FieldList {
			text += fmt.Sprintf("; %s: %s", aws.ToString(f.Name), aws.ToString(f.Message))
		}
	}
	return text
}

// unsent marks any failure that came before the write as a refusal.
func unsent(err error) error {
	if _, refused := errors.AsType[*fleet.Error](err); refused {
		return err
	}
	return &fleet.Error{Fault: fleet.Unsent, Err: err}
}

func refusal(fault fleet.Fault, format string, args ...any) error {
	return &fleet.Error{Fault: fault, Err: fmt.Errorf(format, args...)}
}
