//go:build e2e

package launched_test

import (
	"fmt"
	"strings"
	"testing"

	"scalerd/e2e/lab"
	"scalerd/internal/fleet/asg/asgtest"
	"scalerd/internal/policy"
)

func TestExplainKnowsOfLaunchesThatSlurmDoesNot(t *testing.T) {
	s := newSite(t, lab.V2411, asgGroup)
	joins := make(chan asgtest.Instance, 1)
	s.startASG(func(i asgtest.Instance) {
		select {
		case joins <- i: // only the first ever does
			s.bootDynamic(i)
		default:
		}
	})
	daemon := s.Start()
	s.SubmitBatch(1).Await(1, "RUNNING")
	first, second := s.Submit("true", "--exclusive", "--nodes=3"), s.Submit("true", "--exclusive")
	daemon.AwaitGroup(group, "to launch three", func(g policy.GroupPlan) bool { return g.Booting == 3 })
	for job, want := range map[uint32]string{first: "waits for the boot of 3 new nodes of cpu", second: "jobs need 1 node more, and max is 4"} {
		if got, err := s.TryScalerd(lab.Ordinary, "explain", fmt.Sprint(job), "--url", daemon.URL); !strings.Contains(got, want) {
			t.Errorf("job %d: %q is not in %q (%v)", job, want, got, err)
		}
	}
}
