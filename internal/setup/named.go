package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
)

// surveyNamed drafts the groups that the query names. It reads them as the
// daemon would, under a policy with these keys for the service and for each group.
func surveyNamed(ctx context.Context, q Query, service []key, shared ...key) (*Draft, error) {
	names := slices.Compact(slices.Sorted(slices.Values(q.Groups)))
	var lacking []string
	for _, k := range slices.Concat([]key{{name: "group", number: len(names)}}, service, shared) {
		if k == (key{name: k.name}) {
			lacking = append(lacking, "--"+strings.ReplaceAll(k.name, "_", "-"))
		}
	}
	if len(lacking) > 0 {
		return nil, QueryError(fmt.Sprintf("provider %s needs %s", q.Provider, strings.Join(lacking, ", ")))
	}

	d := &Draft{provider: q.Provider, binDir: "/", service: service, shared: shared, named: true}
	p, err := d.trial(names)
	if err != nil {
		return nil, err
	}
	world, err := q.Connect(ctx, p)
	if err != nil {
		return nil, err
	}
	cloud := world.Providers[q.Provider]
	read, err := cloud.Read(ctx, names)
	if err != nil {
		return nil, err
	}
	advice := adviceOn(ctx, cloud, names)
	for _, name := range names {
		got := read.Groups[name]
		if r := got.Range; r.Most > 0 && r.Least.Ceiling == r.Most {
			got.Ceiling = max(got.Floor, r.Step) // nothing grows this group today
		}
		if err := d.admit(group{name: name, cpus: advice[name].VCPUs}, got); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// trial is the draft with the named groups, before their limits are known.
func (d Draft) trial(names []string) (*config.Policy, error) {
	for _, name := range names {
		d.groups = append(d.groups, group{name: name, Limits: fleet.Limits{Ceiling: 1}})
	}
	p, err := config.Parse("init", []byte(d.Text()))
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		return nil, QueryError(invalid.Problems[0].Key + ": " + invalid.Problems[0].Message)
	}
	return p, err
}

func adviceOn(ctx context.Context, cloud fleet.Provider, names []string) map[string]fleet.Advice {
	if adviser, advises := cloud.(fleet.Adviser); advises {
		return adviser.Advise(ctx, names)
	}
	return nil
}
