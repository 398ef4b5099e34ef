package pcs

import (
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pcs/types"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/awsapi"
)

var faults = awsapi.Faults{
	"ConflictException":             fleet.Conflict,
	"ServiceQuotaExceededException": fleet.Quota,
	"ValidationException":           fleet.Invalid,
}

// explain adds what only PCS tells of a refusal.
func explain(doing string, err error) error {
	err = faults.Explain(doing, err)
	switch fault := fleet.FaultOf(err); fault {
	case fleet.Throttled:
		return &fleet.Error{Fault: fault, RetryAfter: retryAfter(err), Err: err}
	case fleet.Quota:
		return fleet.Refuse(fault, "%w (the max of all the cluster's groups must add up to no more than its size allows)", err)
	case fleet.Invalid:
		return fleet.Refuse(fault, "%w%s", err, invalidFields(err))
	default:
		return err
	}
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
