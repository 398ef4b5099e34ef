package demo

import (
	"fmt"
	"time"

	"scalerd/internal/sim"
)

const (
	// round is the simulated time after which the script starts over. A schedule
	// is written for a day, so a day holds a whole number of rounds.
	round = 90 * time.Minute
	// The window in each round during which the group lab keeps spares.
	classBegins, classEnds = 50 * time.Minute, 58 * time.Minute
)

const policyText = `
[pcs]
cluster = "demo"

[defaults]
idle_after = "1m"
shrink_after = "3m"
backoff = "3m"

[group.spot]
base_max = 2
max = 12
price = 0.3

[group.od]
max = 6
price = 0.8

[pool.batch]
groups = ["spot", "od"]
fallback_after = "90s"

[group.gpu]
max = 6
warm = 1
price = 4

[group.lab]
provider = "slurm"
max = 4
price = 0.25

[budget]
per_hour = 20
`

// schedule returns a window for each round of a day that has one begin at start.
func schedule(start time.Time) (text string) {
	for begins := start.UTC(); begins.Sub(start) < 24*time.Hour; begins = begins.Add(round) {
		text += fmt.Sprintf("[[group.lab.schedule]]\nfrom = %q\nto = %q\ntimezone = \"UTC\"\nwarm = 3\n",
			begins.Add(classBegins).Format("15:04"), begins.Add(classEnds).Format("15:04"))
	}
	return text
}

func site(start time.Time) sim.Spec {
	group := func(partition string, g sim.Group) sim.Group {
		g.CPUs, g.Boot, g.Partitions = 16, time.Minute, []string{partition}
		return g
	}
	return sim.Spec{Start: start, UpdateTime: time.Minute, ResumeTimeout: 4 * time.Minute, SuspendTime: 2 * round, Groups: []sim.Group{
		group("batch", sim.Group{Name: "spot", Ceiling: 2, Spot: true, Price: 0.3, OnDemandPrice: 0.8}),
		group("batch", sim.Group{Name: "od", Ceiling: 6, Price: 0.8}),
		group("gpu", sim.Group{Name: "gpu", Ceiling: 6, Price: 4}),
		group("lab", sim.Group{Name: "lab", Ceiling: 4, Fixed: true}),
	}}
}

// cue is something that users or the cloud do at one time in each round.
type cue struct {
	at   time.Duration
	what string

	jobs int
	job  sim.Job

	group    string // whose launches become these
	launches sim.Launches
}

func script() []cue {
	whole := func(partition string, run time.Duration) sim.Job {
		return sim.Job{Partition: partition, Exclusive: true, Run: run}
	}
	const m = time.Minute
	return []cue{
		{at: 1 * m, what: "a burst of jobs arrives", jobs: 12, job: sim.Job{Partition: "batch", CPUs: 8, Run: 3 * m}},
		{at: 4 * m, what: "a GPU job takes the warm spare", jobs: 1, job: whole("gpu", 3*m)},
		{at: 8 * m, what: "a job arrives for the lab", jobs: 1, job: whole("lab", 2*m)},
		{at: 14 * m, what: "Spot runs dry", group: "spot", launches: sim.NoCapacity},
		{at: 14 * m, what: "jobs arrive for Spot", jobs: 2, job: whole("batch", 8*m)},
		{at: 19 * m, what: "Spot is back", group: "spot"},
		{at: 25 * m, what: "more jobs arrive for Spot", jobs: 2, job: whole("batch", 3*m)},
		{at: 31 * m, what: "more GPU jobs arrive than the budget bears", jobs: 7, job: whole("gpu", 3*m)},
		{at: classBegins, what: "a class begins, and the schedule has its nodes ready", jobs: 3, job: whole("lab", 3*m)},
		{at: 60 * m, what: "a job arrives that is to begin in six minutes", jobs: 1, job: sim.Job{Partition: "lab", Nodes: 2, Run: 2 * m, Begin: 6 * m}},
		{at: 72 * m, what: "the lab's boots hang", group: "lab", launches: sim.Launches{Hang: true}},
		{at: 72 * m, what: "a job arrives for the lab", jobs: 1, job: whole("lab", 2*m)},
		{at: 74 * m, what: "the lab's boots work again", group: "lab"},
	}
}
