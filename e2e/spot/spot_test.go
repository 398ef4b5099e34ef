//go:build e2e

// Package spot tests pools, budgets, spares, look-ahead and repair: the scalerd
// binary on real Slurm and the AWS stand-in.
package spot

import (
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/config"
	"scalerd/internal/policy"
)

const interval = 2 * time.Second

// eachProvider runs a scenario for both providers. defaults is the start of its policy.
func eachProvider(t *testing.T, scenario func(t *testing.T, defaults string)) {
	t.Parallel()
	for _, provider := range []config.Provider{config.ProviderPCS, config.ProviderSlurm} {
		t.Run(string(provider), func(t *testing.T) {
			t.Parallel()
			scenario(t, "[defaults]\nprovider = '"+string(provider)+"'\n")
		})
	}
}

// oneGroup has the group od, of four nodes. keys are more of its policy.
func oneGroup(defaults, keys string) rig.Options {
	return rig.Options{
		Lab:      lab.Options{Groups: []lab.Group{{Name: "od", Count: 4, Boot: lab.Boot{Delay: 2 * time.Second}}}, QuickStart: true},
		Policy:   defaults + "[group.od]\nmax = 4\n" + keys,
		Interval: interval,
	}
}

// resumes returns the times at which Slurm woke nodes of a group.
func resumes(r *rig.Rig, group string) (times []time.Time) {
	for _, e := range r.PowerLog() {
		if e.Resume && e.Group() == group {
			times = append(times, e.At)
		}
	}
	return times
}

func awaitResume(r *rig.Rig, group string) time.Time {
	r.Await("a node of "+group+" to be woken", func() bool { return len(resumes(r, group)) > 0 })
	return resumes(r, group)[0]
}

// upNodes are those on which a job would start with no boot.
func upNodes(r *rig.Rig) (nodes []string) {
	for line := range strings.Lines(r.Run("sinfo", "-a", "-h", "-N", "-O", "NodeList:|,StateComplete:|")) {
		if node, state, _ := strings.Cut(line, "|"); !strings.Contains(strings.ToUpper(state), "POWER") {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// awaitJob waits until a job, which may be requeued meanwhile, is in one of the states.
func awaitJob(r *rig.Rig, id uint32, states ...string) (job lab.Job) {
	r.Await("the job to be "+strings.Join(states, " or "), func() bool {
		job = r.Job(id)
		return slices.Contains(states, job.State)
	})
	return job
}

func awaitEmptyQueue(r *rig.Rig) {
	r.WaitFor("the queue to empty", 4*time.Minute, func() bool { return r.Run("squeue", "-h", "-o", "%i") == "" })
}

func awaitFence(r *rig.Rig, name string) {
	r.Await("the fence "+name, func() bool { return slices.Contains(r.Fences(), name) })
}

func awaitIdle(d *rig.Daemon, n int) {
	d.AwaitGroup("od", "to have its idle nodes", func(g policy.GroupPlan) bool { return g.Idle == n && g.Booting == 0 })
}

// writes returns scalerd's commands to Slurm that hold all of the words.
func writes(r *rig.Rig, words ...string) []string {
	return slices.DeleteFunc(r.SlurmWrites(), func(write string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(write, word) })
	})
}
