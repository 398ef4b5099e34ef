package ec2advice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/smithy-go"
)

const (
	// callTimeout bounds one refresh. The SDK has no deadline of its own.
	callTimeout    = 20 * time.Second
	firstBackoff   = 2 * time.Second
	longestBackoff = 5 * time.Minute
)

// source caches the answers of one API call by key.
type source[V any] struct {
	// fetch leaves out a key that the service doesn't list. With an error it may
	// still return some values.
	fetch   func(ctx context.Context, keys []string) (map[string]V, error)
	every   time.Duration
	action  string // as IAM names it
	without string // what is off while the call fails

	known   map[string]entry[V]
	missed  []string // the keys that the last call brought nothing for
	err     error
	backoff time.Duration
	tried   time.Time
}

type entry[V any] struct {
	value V
	at    time.Time // when the call began
}

// refresh fetches the keys that are unknown or old, unless it is backing off.
func (s *source[V]) refresh(ctx context.Context, now func() time.Time, keys []string) {
	began := now()
	due := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) bool {
		e, known := s.known[key]
		return known && began.Sub(e.at) < s.every
	})
	if len(due) == 0 || began.Sub(s.tried) < s.backoff {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	values, err := s.fetch(ctx, due)

	if s.known == nil {
		s.known = map[string]entry[V]{}
	}
	s.tried, s.err, s.missed = now(), err, nil
	for _, key := range due {
		if value, listed := values[key]; listed {
			s.known[key] = entry[V]{value, began}
		} else {
			s.missed = append(s.missed, key)
		}
	}
	if s.backoff = min(max(2*s.backoff, firstBackoff), longestBackoff); len(s.missed) == 0 {
		s.backoff = 0
	}
}

// problems says why some of the keys are not up to date, if they aren't.
func (s *source[V]) problems(keys []string) []string {
	missed := slices.DeleteFunc(slices.Clone(s.missed), func(key string) bool { return !slices.Contains(keys, key) })
	answer, answered := errors.AsType[smithy.APIError](s.err)
	var text string
	switch {
	case len(missed) == 0:
		return nil
	case s.err == nil:
		text = fmt.Sprintf("%s lists nothing for %s, so %s", s.action, strings.Join(missed, ", "), s.without)
	case !answered:
		text = fmt.Sprintf("%s failed (%v), so %s", s.action, rootCause(s.err), s.without)
	case slices.Contains([]string{"UnauthorizedOperation", "AccessDeniedException", "AccessDenied"}, answer.ErrorCode()):
		text = fmt.Sprintf("%s is denied, so %s: allow that action in scalerd's IAM policy", s.action, s.without)
	default:
		text = fmt.Sprintf("%s failed (%s: %s), so %s", s.action, answer.ErrorCode(), answer.ErrorMessage(), s.without)
	}
	return []string{text}
}

// rootCause drops request ids and port numbers, so that a failure that goes on
// reads the same each time and is logged once.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
