//go:build e2e

package spot

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/policy"
)

const (
	fallbackAfter = 10 * time.Second
	// timedCycle is scalerd's default interval.
	timedCycle = 5 * time.Second
	// oneBoot is the longest that Slurm takes to start a job on a node that boots at once.
	oneBoot = 30 * time.Second
	allowed = fallbackAfter + oneBoot + 3*timedCycle
)

var (
	noCapacity = lab.Boot{Failure: "InsufficientInstanceCapacity"}
	endless    = lab.Boot{Never: true}
	failures   = map[string]lab.Boot{"launch fails": noCapacity, "boot never ends": endless}
)

// pool has two groups, of which Slurm by itself prefers spot.
func pool(defaults string, spot lab.Boot, fallbackAfter, backoff time.Duration) rig.Options {
	return rig.Options{
		Lab: lab.Options{
			Groups:        []lab.Group{{Name: "spot", Count: 3, Boot: spot}, {Name: "od", Count: 3, Weight: 10}},
			ResumeTimeout: 10 * time.Minute,
		},
		Spot: []string{"spot"},
		Policy: defaults + fmt.Sprintf("[group.spot]\nmax = 3\n[group.od]\nmax = 3\n"+
			"[pool.batch]\ngroups = ['spot', 'od']\nfallback_after = '%s'\nbackoff = '%s'\n", fallbackAfter, backoff),
		Interval: interval,
	}
}

func startPool(t *testing.T, o rig.Options) (*rig.Rig, *rig.Daemon) {
	r := rig.New(t, o)
	d := r.Start()
	awaitFence(r, "scalerd-od-pool")
	return r, d
}

func TestAJobFallsBackFromFailingSpotAndNewJobsReturn(t *testing.T) {
	t.Parallel()
	for name, failure := range failures {
		t.Run(name, func(t *testing.T) {
			eachProvider(t, func(t *testing.T, defaults string) { fallBackAndReturn(t, defaults, failure) })
		})
	}
}

func fallBackAndReturn(t *testing.T, defaults string, failure lab.Boot) {
	const backoff = 40 * time.Second
	o := pool(defaults, failure, fallbackAfter, backoff)
	o.Interval = timedCycle
	r, d := startPool(t, o)
	first := r.Submit("sleep 600", "--exclusive")
	submitted := time.Now()

	waited := awaitResume(r, "od").Sub(submitted)
	t.Logf("On-Demand began to boot %v after the submit", waited)
	if waited < fallbackAfter-2*time.Second || waited > fallbackAfter+3*timedCycle {
		t.Errorf("want that within three cycles after fallback_after, %v", fallbackAfter)
	}
	r.SetBoot("spot", lab.Boot{})
	recovered := time.Now()
	started := awaitJob(r, first, "RUNNING")
	if took := time.Since(submitted); !strings.HasPrefix(started.Nodes, "od-") || took > allowed {
		t.Fatalf("after %v the job runs on %s", took, started.Nodes)
	}

	r.Await("one back-off", func() bool { return time.Since(recovered) >= backoff })
	second := r.SubmitBatch(1)
	second.Await(1, "CONFIGURING", "RUNNING")
	if job := second.Jobs()[0]; !strings.HasPrefix(job.Nodes, "spot-") {
		t.Errorf("after the back-off a new job got %s", job.Nodes)
	}
	d.AwaitGroup("spot", "to be healthy", func(g policy.GroupPlan) bool { return g.Health == policy.Healthy })
	second.Finish()
	if job := r.Job(first); job != started {
		t.Errorf("the job on On-Demand was %+v, and is %+v", started, job)
	}
}

func TestWithoutScalerdTheJobStillWaits(t *testing.T) {
	t.Parallel()
	for name, failure := range failures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, pool("", failure, fallbackAfter, time.Minute))
			id := r.Submit("sleep 600", "--exclusive")
			submitted := time.Now()
			r.Await("the time that scalerd is allowed", func() bool { return time.Since(submitted) > allowed })
			if job := r.Job(id); job.State == "RUNNING" || len(resumes(r, "spot")) == 0 || len(resumes(r, "od")) > 0 {
				t.Errorf("the job is %+v, after %+v", job, r.PowerLog())
			}
		})
	}
}

func TestAWideJobAndAnArrayFallBackTogether(t *testing.T) {
	t.Parallel()
	r, _ := startPool(t, pool("", endless, fallbackAfter, time.Hour))
	r.Submit("true", "--nodes=2", "--exclusive")
	r.Submit("true", "--array=1-4")
	awaitEmptyQueue(r)
	for _, job := range r.Jobs() {
		if job.State != "COMPLETED" || job.Restarts > 1 || !strings.HasPrefix(job.Nodes, "od-") {
			t.Errorf("a job ended as %+v", job)
		}
	}
}

func TestAJobThatCannotBeRequeuedStaysOnItsOverdueBoot(t *testing.T) {
	t.Parallel()
	r, d := startPool(t, pool("", endless, 4*time.Second, time.Minute))
	job := r.SubmitBatch(1, "--no-requeue")
	d.AwaitNotice(policy.TopicOverdueBoot)
	awaitFence(r, "scalerd-spot-backoff")
	d.AwaitCycles(5)
	job.Await(1, "CONFIGURING")
	if commands := writes(r, "state="); len(commands) > 0 || len(resumes(r, "od")) > 0 {
		t.Errorf("scalerd sent %q, and Slurm woke %+v", commands, r.PowerLog())
	}
}

func TestTheNodeThatAJobWasMovedOffIsUsableAgain(t *testing.T) {
	t.Parallel()
	o := pool("", endless, fallbackAfter, 15*time.Second)
	o.Lab.ResumeTimeout = 30 * time.Second
	r, _ := startPool(t, o)
	moved := r.Submit("true", "--exclusive")
	node := awaitJob(r, moved, "CONFIGURING").Nodes
	awaitResume(r, "od")
	r.SetBoot("spot", lab.Boot{})
	r.Await(node+" to be off and in service", func() bool {
		state := r.NodeState(node)
		return strings.Contains(state, "POWERED_DOWN") && strings.HasPrefix(state, "IDLE") && !strings.Contains(state, "DRAIN")
	})
	if job := awaitJob(r, moved, "COMPLETED"); job.Restarts == 0 {
		t.Errorf("the moved job is %+v", job)
	}
	// A restart shows up a node that an undrain has left NOT_RESPONDING.
	if err := r.RestartController(); err != nil {
		t.Fatal(err)
	}
	r.SubmitBatch(1, "--nodelist="+node).Finish()
}

func TestSteeringFencesLapseWhenScalerdIsKilledInABackoff(t *testing.T) {
	t.Parallel()
	r, d := startPool(t, pool("", noCapacity, time.Hour, time.Hour))
	jobs := []uint32{r.Submit("true", "--constraint=spot")}
	r.AwaitFences("scalerd-od-pool", "scalerd-spot-backoff")
	d.Kill()
	r.SetBoot("spot", lab.Boot{})
	jobs = append(jobs, r.Submit("true", "--constraint=od"))
	r.Await("the fence to hold the new job", func() bool { return r.Job(jobs[1]).Reason != "None" })
	if job := r.Job(jobs[1]); job.State != "PENDING" {
		t.Fatalf("under the fence the job is %+v", job)
	}

	for _, fence := range r.Fences() {
		end := regexp.MustCompile(`EndTime=(\d+)`).FindStringSubmatch(r.Run("scontrol", "show", "reservation", fence))
		seconds, _ := strconv.ParseInt(end[1], 10, 64)
		if left := time.Until(time.Unix(seconds, 0)); left < 8*time.Minute || left > 10*time.Minute {
			t.Errorf("%s has %v left, want a lease of ten minutes", fence, left)
		}
		r.Run("scontrol", "update", "reservationname="+fence, "endtime=now+3")
	}
	for _, id := range jobs {
		awaitJob(r, id, "COMPLETED")
	}
}

func TestAMissedBootIsRepairedAndAnAdministratorsDownIsNot(t *testing.T) {
	eachProvider(t, func(t *testing.T, defaults string) {
		o := oneGroup(defaults, "backoff = '6s'")
		o.Lab.Groups[0].Boot, o.Lab.ResumeTimeout = endless, 12*time.Second
		r := rig.New(t, o)
		r.Run("scontrol", "update", "nodename=od-2", "state=down", "reason=bad disk")
		r.Start()
		r.Run("scontrol", "update", "nodename=od-1", "state=power_up")
		down := func(node string) bool { return strings.HasPrefix(r.NodeState(node), "DOWN") }
		r.Await("od-1 to miss its boot", func() bool { return down("od-1") })
		r.SetBoot("od", lab.Boot{})

		r.SubmitBatch(1, "--nodelist=od-1").Finish()
		if reason := r.Run("sinfo", "-h", "-n", "od-2", "-o", "%E"); !down("od-2") || reason != "bad disk" {
			t.Errorf("od-2 is %s, for the reason %q", r.NodeState("od-2"), reason)
		}
	})
}
