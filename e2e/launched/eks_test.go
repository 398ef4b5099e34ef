//go:build e2e

package launched_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg/asgtest"
	"scalerd/internal/fleet/eks/ekstest"
)

const eksGroup = "[eks]\ncluster = \"" + ekstest.Cluster + "\"\n[group.cpu]\nprovider = \"eks\"\n"

func (s *site) startEKS(boot func(asgtest.Instance)) *ekstest.Server {
	cloud := ekstest.Start(s.t, asgtest.Options{
		Groups: []asgtest.Group{{Name: group, Limits: fleet.Limits{Ceiling: 1}, Zones: 2}},
		Delay:  700 * time.Millisecond, Boot: boot, Halt: func(i asgtest.Instance) { s.halt(i.ID) },
	})
	s.Env = cloud.Env
	s.t.Cleanup(func() {
		if victims := cloud.Scaling.Victims(); len(victims) > 0 {
			s.t.Errorf("EKS was left to choose, and ended %v", victims)
		}
	})
	return cloud
}

// bootPod starts a slurmd as Slinky does: only the Comment, which comes a little
// later, says where it runs.
func (s *site) bootPod(i asgtest.Instance) {
	pod := "pod" + i.ID[len(i.ID)-3:]
	s.boot(i.ID, pod, false)
	comment := fmt.Sprintf(`Comment={"namespace":"slurm","podName":%q,"node":"%s.ec2.internal"}`, pod, i.Host())
	for s.t.Context().Err() == nil {
		if _, err := s.Try(lab.Root, "scontrol", "update", "NodeName="+pod, comment); err == nil {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func TestEKSFromZeroAndBack(t *testing.T) {
	t.Run("slurmd on the host", func(t *testing.T) {
		s := newSite(t, lab.V2411, eksGroup)
		s.startEKS(s.bootDynamic)
		s.fromZeroAndBack()
	})
	t.Run("Slinky", func(t *testing.T) {
		s := newSite(t, lab.V2605, eksGroup)
		s.startEKS(s.bootPod)
		s.fromZeroAndBack()
		if writes := s.SlurmWrites(); strings.Contains(strings.ToLower(fmt.Sprint(writes)), "comment") {
			t.Errorf("scalerd wrote a Comment: %v", writes)
		}
	})
}
