package main

import (
	"strings"
	"testing"
	"time"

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
GROUP  MODE  MIN-MAX  BUSY  IDLE  BOOTING  FENCED  NEEDED  FLOOR  CEILING  SPEND/H  LIMITED BY
cpu    on    0-8      0     0     0        0       0       0      4        ?        -

No action to take.
`},
		"every section": {
			policy.Plan{
				Groups: []policy.GroupPlan{{
					Name: "cpu", Mode: "on", Max: 8, Busy: 3, Booting: 1, Needed: 9, Known: true, Ceiling: 4, WantCeiling: 8,
					LimitedBy: policy.LimitMax, Holds: []policy.Hold{{Limit: policy.LimitMax, Reason: "max is 8"}},
					Price: new(0.5), Rate: 2, Pool: "batch", Spares: 1, WantSpares: 2, Stuck: 1, Orphans: 2, BootSeconds: 95,
					Health: policy.BackingOff, BackoffUntil: time.Unix(3600, 0), LaunchFailures: 3, SpotPercent: 40, Interruptions: 1,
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
				Budget:     policy.BudgetPlan{PerHour: 10, Rate: 2, Month: 81.5, VCPUs: 16, MaxVCPUs: 64},
				Notices:    []policy.Notice{{Group: "gpu", Topic: policy.TopicCloud, Text: "denied:\n\tno \x1b[2Jrights\u202e"}},
			}, `
GROUP  MODE  MIN-MAX  BUSY  IDLE  BOOTING  FENCED  NEEDED  FLOOR  CEILING  SPEND/H  LIMITED BY
cpu    on    0-8      3     0     1        0       9       0      4 -> 8   2.00     max
gpu    on    0-8      0     2     0        2       0       ?      ?        ?        -

Spend: 2.00 of 10.00 an hour, 81.50 this month, 16 of 64 vCPUs.

Actions (not carried out):
  cpu  raise_ceiling (floor 0, ceiling 4 -> 8)  jobs wait
  cpu  unfence (scalerd-cpu-max is lifted)      room
  gpu  fence (scalerd-gpu-idle holds 2 nodes)   idle
  gpu  power_down (1 node)                      idle

Updates in flight:
  gpu  floor 0, ceiling 4 -> 8  jobs waited

Held back:
  cpu  max  max is 8

Details:
  cpu  policy    pool batch
  cpu  nodes     1 of 2 spares, 1 stuck job, 2 orphan instances
  cpu  launches  backoff, next try at 01:00:00 UTC, 3 failed, a boot takes 95s
  cpu  price     0.5 per node-hour
  cpu  spot      40% of On-Demand, 1 recent interruption

Pending jobs that buy no node:
  2 jobs  held        on hold
  1 job   unreadable  skipped: Slurm's row made no sense

Notices:
  gpu  cloud_unavailable  denied: no �[2Jrights�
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
