//go:build e2e

package launched_test

import (
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/internal/fleet/batch/batchtest"
)

const batchGroup = "[group.cpu]\nprovider = \"batch\"\njob_queue = \"cpu\"\njob_definition = \"cpu\"\n"

// startBatch names each node after its job, as the documented command does.
func (s *site) startBatch() *batchtest.Server {
	cloud := batchtest.Start(s.t, 700*time.Millisecond, batchtest.Group{
		Name: group, MaxVCPUs: 4, Boot: func(job string) { s.boot(job, group+"-"+job, false) }, Halt: s.halt,
	})
	s.Env = cloud.Env
	return cloud
}

func TestBatchFromZeroAndBack(t *testing.T) {
	s := newSite(t, lab.V2411, batchGroup)
	s.startBatch()
	s.fromZeroAndBack()
}

func TestBatchsVCPUsFollowTheNodes(t *testing.T) {
	s := newSite(t, lab.V2605, batchGroup+"min = 1\nbase_max = 2\nshrink_after = \"2s\"")
	cloud := s.startBatch()
	awaitVCPUs := func(least, most int) {
		s.Await("the vCPUs to follow", func() bool { g := cloud.Group(group); return g.MinVCPUs == least && g.MaxVCPUs == most })
	}
	s.Start()
	s.awaitNodes(1)
	awaitVCPUs(4, 8)
	jobs := s.SubmitBatch(3)
	jobs.Await(3, "RUNNING")
	awaitVCPUs(4, 12)
	jobs.Finish()
	s.awaitNodes(1)
	awaitVCPUs(4, 8)
}
