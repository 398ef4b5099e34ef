package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"scalerd/internal/demand"
	"scalerd/internal/fleet"
	"scalerd/internal/policy"
)

func TestPrintPlan(t *testing.T) {
	raise := fleet.Update{From: fleet.Limits{Ceiling: 4}, To: fleet.Limits{Ceiling: 8}}
	for name, c := range map[string]struct {
		plan policy.Plan
		want string
	}{
		"quiet": {
			policy.Plan{Groups: []policy.GroupPlan{{Name: "cpu", Mode: "on", Max: 8, Known: true, Ceiling: 4, WantCeiling: 4}}}, `
GROUP  MODE  MIN-MAX  BUSY  IDLE  BOOTING  FENCED  NEEDED  FLOOR  CEILING  LIMITED BY
cpu    on    0-8      0     0     0        0       0       0      4        -

No action to take.
`},
		"every section": {
			policy.Plan{
				Groups: []policy.GroupPlan{{
					Name: "cpu", Mode: "on", Max: 8, Busy: 3, Booting: 1, Needed: 9, Known: true, Ceiling: 4, WantCeiling: 8,
					LimitedBy: policy.LimitMax, Holds: []policy.Hold{{Limit: policy.LimitMax, Reason: "max is 8"}},
				}, {
					Name: "gpu", Mode: "on", Max: 8, Idle: 2, Fenced: 2, Update: &policy.Flight{Update: raise, Reason: "jobs waited"},
				}},
				Actions: []policy.Action{
					{Group: "cpu", Kind: policy.RaiseCeiling, Update: &raise, Reason: "jobs wait"},
					{Group: "cpu", Kind: policy.Unfence, Lease: &policy.Lease{Name: "scalerd-cpu-max"}, Reason: "room"},
					{Group: "gpu", Kind: policy.Fence, Lease: &policy.Lease{Name: "scalerd-gpu-idle"}, Nodes: []string{"gpu-1", "gpu-2"}, Reason: "idle"},
					{Group: "gpu", Kind: policy.PowerDown, Nodes: []string{"gpu-1"}, Reason: "idle"},
				},
				Unhelped:   []policy.Unhelped{{Cause: demand.Held, Jobs: 2, Reason: "on hold"}},
				Unreadable: 1,
				Notices:    []policy.Notice{{Group: "gpu", Topic: policy.TopicCloud, Text: "denied:\n\tno rights"}},
			}, `
GROUP  MODE  MIN-MAX  BUSY  IDLE  BOOTING  FENCED  NEEDED  FLOOR  CEILING  LIMITED BY
cpu    on    0-8      3     0     1        0       9       0      4 -> 8   max
gpu    on    0-8      0     2     0        2       0       ?      ?        -

Actions (not carried out):
  cpu  raise_ceiling (floor 0, ceiling 4 -> 8)  jobs wait
  cpu  unfence (scalerd-cpu-max is lifted)      room
  gpu  fence (scalerd-gpu-idle holds 2 nodes)   idle
  gpu  power_down (1 node)                      idle

Updates in flight:
  gpu  floor 0, ceiling 4 -> 8  jobs waited

Held back:
  cpu  max  max is 8

Pending jobs that buy no node:
  2 jobs  held        on hold
  1 job   unreadable  skipped: Slurm's row made no sense

Notices:
  gpu  cloud_unavailable  denied: no rights
`},
	} {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			if err := printPlan(&got, &c.plan); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(c.want[1:], got.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}
