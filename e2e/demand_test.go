//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/internal/cluster"
	"scalerd/internal/demand"
	"scalerd/internal/nodeset"
	"scalerd/internal/slurm"
)

var demandSeed = flag.Uint64("demand.seed", 1, "seed of the job mixes that demand is checked on")

const mixCount = 104

// Slurm is the oracle: jobs are queued behind a fence, and the estimate must
// match the nodes that Slurm wakes once the fence is lifted.
func TestDemandMatchesTheNodesThatSlurmWakes(t *testing.T) {
	for _, version := range lab.Versions() {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			mixes := make([]mix, mixCount)
			for i := range mixes {
				mixes[i] = newMix(*demandSeed, i)
			}
			o := startOracle(t, version, mixes)
			o.submit(mixes, func(m mix) [][]string { return m.earlier })
			o.settle()

			const fence = "reservationname=" + cluster.FencePrefix + "all-max"
			o.Run("scontrol", "create", "reservation", fence, "starttime=now", "duration=60", "flags=ignore_jobs,overlap", "users=root", "nodes=ALL")
			o.submit(mixes, func(m mix) [][]string { return m.queued })
			before := o.read()
			groups, owners := groupsByName(before)
			estimate := demand.Estimate(demand.Input{Now: time.Now(), Slurm: before, Groups: groups})
			o.Run("scontrol", "delete", fence)
			after := o.settle()

			needed, woken := map[string]int{}, map[string]int{}
			for g, owner := range owners {
				needed[owner] += estimate.Needed[g]
				woken[owner] += after.States.Booting.Minus(before.States.Booting).Intersect(groups[g].Nodes).Len()
			}
			exact, total := 0, 0
			for _, m := range mixes {
				got, want := needed[m.name], woken[m.name]
				total += want
				if got == want {
					exact++
					continue
				}
				report := t.Logf
				if got == 0 || max(got-want, want-got) > max(1, want/10) {
					report = t.Errorf
				}
				report("needed %d, but Slurm woke %d\n%s", got, want, describeMix(m, after, estimate, before))
			}
			t.Logf("exact in %d of %d mixes; Slurm woke %d nodes", exact, len(mixes), total)
			if exact*10 < len(mixes)*9 || total < len(mixes) {
				t.Error("want at least 90% exact, and a node or more woken for each mix")
			}
		})
	}
}

type oracle struct {
	*lab.Lab
	t      *testing.T
	client *slurm.Client
}

// startOracle starts a cluster whose nodes never finish booting, so that jobs stay where Slurm puts them.
func startOracle(t *testing.T, version lab.Version, mixes []mix) oracle {
	conf := []string{
		"ResumeProgram=/bin/true",
		"GresTypes=gpu,fpga",
		"SelectTypeParameters=CR_Core_Memory",
		"SchedulerParameters=defer,sched_interval=3,default_queue_depth=10000,bf_interval=4,bf_max_job_test=10000",
	}
	for _, m := range mixes {
		conf = append(conf, m.conf...)
	}
	l := lab.Start(t, lab.Options{Version: version, Groups: []lab.Group{{Name: "unused", Count: 1}}, ResumeTimeout: time.Hour, Conf: conf})
	return oracle{l, t, slurm.New(l.BinDir, time.Minute)}
}

func (o oracle) submit(mixes []mix, jobs func(mix) [][]string) {
	for _, m := range mixes {
		for _, options := range jobs(m) {
			o.Submit("true", append([]string{"--time=10"}, options...)...)
		}
	}
}

func (o oracle) read() *cluster.Snapshot {
	o.t.Helper()
	snapshot, err := o.client.Read(o.t.Context())
	if err != nil {
		o.t.Fatal(err)
	}
	if snapshot.Unreadable > 0 {
		o.t.Fatalf("%d jobs were unreadable", snapshot.Unreadable)
	}
	return snapshot
}

// settle waits until every job that can start has nodes, and they are booting.
func (o oracle) settle() (snapshot *cluster.Snapshot) {
	o.t.Helper()
	o.WaitFor("Slurm to place the jobs", 90*time.Second, func() bool {
		return !slices.ContainsFunc(strings.Fields(o.Run("squeue", "-h", "-t", "pending", "-o", "%r")), func(reason string) bool {
			return !slices.Contains([]string{"JobHeldUser", "BeginTime", "JobArrayTaskLimit"}, reason)
		})
	})
	o.WaitFor("their nodes to boot", time.Minute, func() bool {
		snapshot = o.read()
		return snapshot.States.Booting.Covers(snapshot.States.Busy)
	})
	return snapshot
}

// groupsByName returns a group for each prefix of the nodes' names, and the mix that each belongs to.
func groupsByName(s *cluster.Snapshot) (groups []demand.Group, owners []string) {
	last := ""
	for i, node := range s.Nodes {
		if name, _, _ := strings.Cut(node.Name, "-"); name != last {
			groups, owners, last = append(groups, demand.Group{}), append(owners, name[:len(name)-1]), name
		}
		g := &groups[len(groups)-1]
		g.Nodes.Add(i)
		g.Max++
		g.Room++
	}
	return groups, owners
}

func describeMix(m mix, after *cluster.Snapshot, estimate demand.Result, before *cluster.Snapshot) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\nearlier: %v\nqueued: %v\nSlurm:", m.summary, m.earlier, m.queued)
	ours := func(node int) bool {
		name, _, _ := strings.Cut(after.Nodes[node].Name, "-")
		return name[:len(name)-1] == m.name
	}
	for _, job := range after.Running {
		if ours(job.Nodes[0]) {
			fmt.Fprintf(&text, " %d%v", job.ID, after.Names(nodeset.Of(job.Nodes...)))
		}
	}
	text.WriteString("\nclaims:")
	for _, c := range estimate.Claims {
		if len(c.Off) > 0 && ours(c.Off[0]) {
			fmt.Fprintf(&text, " %d%v", c.Job.ID, before.Names(nodeset.Of(c.Off...)))
		}
	}
	return text.String()
}
