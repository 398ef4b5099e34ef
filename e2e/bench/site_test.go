//go:build e2e

// Package bench times the scalerd binary beside a real Slurm controller. It has
// benchmarks only; docs/performance.md explains their figures.
package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"scalerd/e2e/lab"
	"scalerd/e2e/rig"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs/pcstest"
)

// A size is a cluster with eight jobs for each node.
type size struct{ nodes, groups int }

func (s size) jobs() int      { return 8 * s.nodes }
func (s size) String() string { return fmt.Sprintf("nodes=%d/jobs=%d", s.nodes, s.jobs()) }

// A site is a full cluster with a backlog, a PCS stand-in, and a policy for both.
type site struct {
	*lab.Lab
	size
	pcs     *pcstest.Server
	scalerd string
	dir     string
	waiting string // a job that waits
}

func newSite(b testing.TB, of size) *site {
	// The nodes boot for ever, so that they hold jobs without a slurmd each.
	conf := []string{
		"ResumeProgram=/bin/true", "ResumeTimeout=30000", "MaxJobCount=1100000", "MaxArraySize=1000001",
		"SchedulerParameters=defer,sched_interval=60,bf_interval=-1,default_queue_depth=50000,max_sched_time=5",
	}
	cloud := pcstest.Cluster{Name: "bench", Size: "LARGE"}
	var policy strings.Builder
	members := make([][]string, of.groups/2)
	for g := range of.groups {
		name, count := fmt.Sprint("g", g), (of.nodes+g)/of.groups
		nodes := fmt.Sprintf("%s-[1-%d]", name, count)
		line := fmt.Sprintf("NodeName=%s State=CLOUD CPUs=%d RealMemory=262144 Weight=%d Features=f%d", nodes, 32<<(g%2), g+1, g%2)
		if g < 2 {
			line += " Gres=gpu:8"
		}
		conf, members[g/2] = append(conf, line), append(members[g/2], nodes)
		cloud.Groups = append(cloud.Groups, pcstest.Group{Name: name, Limits: fleet.Limits{Ceiling: count}})
		fmt.Fprintf(&policy, "[group.%s]\nmax = %d\n", name, count)
	}
	for p, nodes := range members {
		conf = append(conf, fmt.Sprintf("PartitionName=p%d Nodes=%s State=DOWN", p, strings.Join(nodes, ",")))
	}
	s := &site{Lab: lab.Start(b, lab.Options{Conf: conf}), size: of, pcs: pcstest.Start(b, cloud), scalerd: rig.Binary(b)}
	s.dir = s.TempDir(lab.Root)
	header := fmt.Sprintf("[daemon]\nstate_dir = %q\nlisten = \"127.0.0.1:0\"\n[pcs]\ncluster = \"bench\"\n", s.dir)
	s.write(b, "scalerd.toml", header+policy.String())
	s.submit(b)
	s.fill()
	return s
}

func (s *site) write(b testing.TB, name, text string) string {
	path := filepath.Join(s.dir, name)
	must(b, os.WriteFile(path, []byte(text), 0o755))
	return path
}

// submit queues jobs of mixed shapes. One sbatch each would take minutes, so they
// come as arrays, which an update of some tasks splits into a record for each.
func (s *site) submit(b testing.TB) {
	random := rand.New(rand.NewPCG(1, 2))
	alike := max(2, s.jobs()/256)
	var split strings.Builder
	var remainders []string
	for range s.jobs() / alike {
		id := s.Submit("sleep infinity", append(s.mixedRequest(random), fmt.Sprint("--array=0-", alike))...)
		fmt.Fprintf(&split, "update JobId=%d_[0-%d] Nice=%d\n", id, alike-1, 1+random.IntN(100))
		remainders = append(remainders, fmt.Sprint(id, "_", alike))
	}
	update := s.Command(lab.Root, "scontrol")
	update.Stdin = strings.NewReader(split.String())
	must(b, update.Run())
	s.Run("scancel", remainders...)
	if rows := len(strings.Fields(s.Run("squeue", "-h", "-o", "%i"))); rows != s.jobs() {
		b.Fatalf("the queue has %d rows, not %d", rows, s.jobs())
	}
}

func (s *site) mixedRequest(random *rand.Rand) []string {
	partition := 1 + random.IntN(s.groups/2-1)
	shape := []string{fmt.Sprint("--cpus-per-task=", 1+random.IntN(32))}
	switch random.IntN(10) {
	case 0:
		shape = []string{"--exclusive", fmt.Sprint("--nodes=", 1+random.IntN(4))}
	case 1:
		shape = []string{fmt.Sprint("--ntasks=", 1+random.IntN(128))}
	case 2:
		shape = append(shape, "--constraint=f1")
	case 3, 4:
		shape, partition = append(shape, fmt.Sprint("--gres=gpu:", 1+random.IntN(4))), 0
	}
	return append(shape, fmt.Sprint("--partition=p", partition),
		fmt.Sprint("--mem-per-cpu=", 1+random.IntN(4096)), fmt.Sprint("--time=", 600+random.IntN(600)))
}

// fill lets Slurm start jobs until the first in each partition has no room.
func (s *site) fill() {
	for p := range s.groups / 2 {
		s.Run("scontrol", "update", fmt.Sprint("PartitionName=p", p), "State=UP")
	}
	s.WaitFor("the cluster to fill", 10*time.Minute, func() bool {
		blocked := map[string]string{}
		for row := range strings.Lines(s.Run("squeue", "-h", "-t", "pending", "-o", "%r %P %i")) {
			if fields := strings.Fields(row); fields[0] == "Resources" {
				blocked[fields[1]], s.waiting = fields[2], fields[2]
			}
		}
		return len(blocked) == s.groups/2
	})
}

// command prepares one of scalerd's commands. Slurm's clients are on its PATH.
func (s *site) command(args ...string) *exec.Cmd {
	cmd := s.Command(lab.Root, s.scalerd, append(args, "--config", filepath.Join(s.dir, "scalerd.toml"))...)
	cmd.Env = append(cmd.Env, s.pcs.Env()...)
	return cmd
}

func must(b testing.TB, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
